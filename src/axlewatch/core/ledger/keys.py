"""The one secret of a ledger. It signs the checkpoints, and hides the identities."""

import hmac
import os
import secrets
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from axlewatch.core.errors import InputError
from axlewatch.core.files import replacing

_BYTES = 32


class Key:
    def __init__(self, path: Path, create: bool = False) -> None:
        if create and not os.path.lexists(path):
            with replacing(path, private=True) as stream:
                stream.write(secrets.token_hex(_BYTES).encode() + b"\n")
        try:
            with path.open() as text:
                secret = bytes.fromhex(text.read(4 * _BYTES))
        except OSError as error:
            raise InputError(f"{path}: cannot read the ledger's key: {error.strerror}") from error
        except ValueError:
            secret = b""
        if len(secret) != _BYTES:
            raise InputError(f"{path}: this is not a ledger's key")
        self.signing = Ed25519PrivateKey.from_private_bytes(hmac.digest(secret, b"signing", "sha256"))
        self.public = self.signing.public_key().public_bytes_raw().hex()
        self._hiding = hmac.digest(secret, b"identities", "sha256")

    def hidden(self, identity: str) -> str:
        return hmac.digest(self._hiding, identity.encode(errors="surrogatepass"), "sha256")[:16].hex()
