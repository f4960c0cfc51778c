"""Encrypting an archive, and masking the credentials in what it stores."""
