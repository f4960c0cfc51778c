"""A profile in `~/.aws`, which obstore does not read."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, Self

from webkeep.model.errors import WebkeepError

_FILES = {"AWS_SHARED_CREDENTIALS_FILE": "~/.aws/credentials", "AWS_CONFIG_FILE": "~/.aws/config"}
_ASKED_EVERY = timedelta(minutes=10)
"""botocore renews what runs out within a quarter of an hour."""


class Profile:
    def __init__(self) -> None:
        from botocore.session import Session

        with _explaining():
            self._session = Session()
            self._settings: dict[str, Any] = self._session.get_scoped_config()

    @classmethod
    def chosen(cls) -> Self | None:
        """The one that AWS_PROFILE names, or else the default one if there is a file."""
        has_files = any(
            Path(os.environ.get(name, usual)).expanduser().is_file() for name, usual in _FILES.items()
        )
        return cls() if has_files or os.environ.get("AWS_PROFILE") else None

    @property
    def has_credentials(self) -> bool:
        """Keys in the environment go first, as in AWS's own tools."""
        starts = ("aws_access_key_id", "credential_", "role_arn", "sso_", "login_session")
        return not os.environ.get("AWS_ACCESS_KEY_ID") and any(
            name.startswith(starts) for name in self._settings
        )

    def options(self) -> dict[str, str]:
        named = {"endpoint": self._settings.get("endpoint_url"), "region": self._settings.get("region")}
        return {name: value for name, value in named.items() if value}

    def credentials(self) -> Any:
        with _explaining():
            keys = self._session.get_credentials().get_frozen_credentials()
        given = {"access_key_id": keys.access_key, "secret_access_key": keys.secret_key, "token": keys.token}
        return given | {"expires_at": datetime.now(UTC) + _ASKED_EVERY}


@contextmanager
def _explaining() -> Iterator[None]:
    from botocore.exceptions import BotoCoreError, ClientError

    try:
        yield
    except (BotoCoreError, ClientError) as error:
        raise WebkeepError(f"Cannot use the AWS profile: {error}. Check AWS_PROFILE and ~/.aws.") from None
