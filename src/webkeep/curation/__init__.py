"""What a curator sees of an archive and does with it, in the library, by command or from Python."""
