"""An append-only file of signed entries, each of which has the hash of the line before it.

A chain cannot show that its end was cut off, so a second, signed file says how long it is.

Each line of `ledger.jsonl` is {"entry": ..., "signature": HEX}. The entry's `previous` is the
SHA-256 of the line before, newline included, and its `version` is the edition of the catalogue that
explains it. The signature is ECDSA or RSA PKCS #1 v1.5 with SHA-256, over "ppdt ledger entry "
followed by the entry's JSON. `ledger.head` is signed alike, with "head" in place of "entry".

A disclosure is on disk before its first message leaves, and its totals follow at the end of the
step. Each batch of a prediction is on disk before it is answered, and the totals follow every 200
batches. A crash can lose those totals and the entry being written, but no earlier entry.

Entries hold no values or IDs. A column's name appears only if a failure repeats one that the miner
gave.
"""

import fcntl
import hashlib
import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from itertools import chain, pairwise
from pathlib import Path
from typing import Any, BinaryIO

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, padding, rsa
from cryptography.hazmat.primitives.asymmetric.types import CertificatePublicKeyTypes

from ppdt_core.disclosure.catalogue import EDITION
from ppdt_core.errors import DataError
from ppdt_core.jobs.store import try_writing
from ppdt_core.net.config import PartyConfig
from ppdt_core.net.identity import PrivateKey, load_key
from ppdt_core.net.trust import load_certificates

Entry = dict[str, Any]

BATCH = "batch"  # the event of some records of a prediction
_HEAD_VERSION = 1  # an entry's version is the edition of the catalogue that explains it
_HEAD_BYTES = 2048  # rewritten in place, and long enough for any key's signature
_NO_LINE = hashlib.sha256().hexdigest()


class Ledger:
    """Safe for several threads and processes at once."""

    def __init__(
        self, folder: Path, key: PrivateKey, retired: Sequence[CertificatePublicKeyTypes] = ()
    ) -> None:
        self.path, self._head_path = folder / "ledger.jsonl", folder / "ledger.head"
        self._key, self._public_keys = key, [key.public_key(), *retired]

    @classmethod
    def of(cls, config: PartyConfig) -> "Ledger":
        retired = [load_certificates(path)[0].public_key() for path in config.retired_certificates]
        return cls(config.state, load_key(config), retired)

    def append(self, event: str, **facts: object) -> None:
        """Returns once the entry is on disk. Refuses to build on a ledger that was cut short."""
        with self._locked() as file:
            count, previous = self._recover(file)
            time = datetime.now(UTC).isoformat(timespec="seconds")
            entry = {"version": EDITION, "number": count + 1, "time": time, "event": event}
            line = self._signed("entry", entry | facts | {"previous": previous}) + b"\n"
            file.write(line)
            file.flush()
            os.fsync(file.fileno())
            self._write_head(count + 1, _hash(line), file.tell())

    def require_writable(self) -> None:
        """Without adding an entry."""
        with self._explaining():
            try_writing(self.path.parent)
        if os.path.lexists(self.path) or os.path.lexists(self._head_path):
            with self._locked() as file:
                self._recover(file)
                self._head_path.open("r+b").close()

    def miner_of(self, model: str, run: str) -> str | None:
        """Who first asked for this training."""
        wanted = {"event": "request", "purpose": "train", "model": model, "run": run}.items()
        return next((entry["miner"] for entry in self.entries() if wanted <= entry.items()), None)

    def entries(self) -> Iterator[Entry]:
        """As they stand, unverified."""
        with self._locked() as file:
            end = file.seek(0, os.SEEK_END)
        for number, line in enumerate(self._lines(end), start=1):
            try:
                entry = json.loads(line)["entry"]
                is_later = entry["version"] > EDITION
            except (ValueError, KeyError, TypeError):
                raise self._broken(f"line {number} is not an entry") from None
            if is_later:
                raise DataError(
                    f"Line {number} of the ledger {self.path} is from a later release.",
                    fix="Upgrade ppdt to read it.",
                )
            yield entry

    def verify(self) -> tuple[int, str]:
        """The number of entries and the last one's hash, if none was edited, removed or moved.

        A signature covers all the lines before it, through their hashes. So a batch's own, of which
        there may be millions, is checked only if the next line does not have its hash.
        """
        with self._locked() as file:
            head, end = self._head(file), file.seek(0, os.SEEK_END)
        count, last = 0, _NO_LINE
        for line, following in pairwise(chain(self._lines(end), [b""])):
            own_hash, batch = _hash(line), _unverified(line)
            is_in_place = (batch.get("number"), batch.get("previous")) == (count + 1, last)
            is_covered = f'"previous": "{own_hash}"}}, "signature"'.encode() in following
            if batch.get("event") == BATCH and is_in_place and is_covered:
                count, last = count + 1, own_hash
            else:
                count, last = self._follow(line, count, last)
            if count == head["entries"] and last != head["last"]:
                raise self._broken(f"entry {count} was replaced")
        if count < head["entries"]:
            raise self._broken(f"entries {count + 1} to {head['entries']} were removed")
        return count, last

    def _lines(self, end: int) -> Iterator[bytes]:
        """The whole lines before `end`. They never change, so the daemon need not wait for this."""
        with self._explaining(), self.path.open("rb") as file:
            for line in file:
                end -= len(line)
                if end < 0 or not line.endswith(b"\n"):
                    return
                yield line

    def _recover(self, file: BinaryIO) -> tuple[int, str]:
        """A crash can leave whole entries past the head, and then part of one."""
        head = self._head(file)
        count, last, end = head["entries"], head["last"], head["bytes"]
        if file.seek(0, os.SEEK_END) < end:
            raise self._broken("it is shorter than it was")
        file.seek(end)
        for line in file.readlines():
            if line.endswith(b"\n"):
                (count, last), end = self._follow(line, count, last), end + len(line)
            else:
                file.truncate(end)
        return count, last

    def _follow(self, line: bytes, count: int, last: str) -> tuple[int, str]:
        if (entry := self._opened("entry", line)) is None:
            raise self._broken(f"line {count + 1} was edited, or signed with another key")
        if (entry["number"], entry["previous"]) != (count + 1, last):
            raise self._broken(f"an entry was removed or moved at line {count + 1}")
        return count + 1, _hash(line)

    def _head(self, file: BinaryIO) -> Entry:
        stored = self._head_path.read_bytes() if self._head_path.exists() else b""
        if not stored and not file.seek(0, os.SEEK_END):
            self._write_head(0, _NO_LINE, 0, sync=True)
            stored = self._head_path.read_bytes()
        if (head := self._opened("head", stored)) is None:
            raise self._broken(f"{self._head_path.name} is gone, edited or from another key")
        return head

    def _write_head(self, count: int, last: str, end: int, *, sync: bool = False) -> None:
        head = {"version": _HEAD_VERSION, "entries": count, "last": last, "bytes": end}
        with os.fdopen(os.open(self._head_path, os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
            file.write(self._signed("head", head).ljust(_HEAD_BYTES))
            file.flush()
            if sync:
                os.fsync(file.fileno())

    def _signed(self, kind: str, content: Entry) -> bytes:
        text = _signed_text(kind, content)
        if isinstance(self._key, rsa.RSAPrivateKey):
            signature = self._key.sign(text, padding.PKCS1v15(), hashes.SHA256())
        else:
            signature = self._key.sign(text, ec.ECDSA(hashes.SHA256()))
        return json.dumps({kind: content, "signature": signature.hex()}).encode()

    def _opened(self, kind: str, line: bytes) -> Entry | None:
        try:
            parsed = json.loads(line)
            content, signature = dict(parsed[kind]), bytes.fromhex(parsed["signature"])
        except (ValueError, KeyError, TypeError):
            return None
        text = _signed_text(kind, content)
        for key in self._public_keys:
            with suppress(InvalidSignature):
                if isinstance(key, rsa.RSAPublicKey):
                    key.verify(signature, text, padding.PKCS1v15(), hashes.SHA256())
                    return content
                if isinstance(key, ec.EllipticCurvePublicKey):
                    key.verify(signature, text, ec.ECDSA(hashes.SHA256()))
                    return content
        return None

    @contextmanager
    def _locked(self) -> Iterator[BinaryIO]:
        with self._explaining():
            self.path.parent.mkdir(0o700, parents=True, exist_ok=True)
            with self.path.open("a+b") as file:
                fcntl.flock(file, fcntl.LOCK_EX)
                yield file

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise DataError(
                f"Cannot use the ledger {self.path}: {error.strerror}.",
                fix="Check the folder's permissions and free space.",
            ) from None

    def _broken(self, problem: str) -> DataError:
        return DataError(
            f"The ledger {self.path} is not intact: {problem}.",
            fix="After a change of key, list the old certificate under retired_certificates. "
            "Otherwise restore both ledger files, or move them aside for the auditor.",
        )


def _unverified(line: bytes) -> Entry:
    try:
        return dict(json.loads(line)["entry"])
    except (ValueError, KeyError, TypeError):
        return {}


def _signed_text(kind: str, content: Entry) -> bytes:
    # The prefix keeps these signatures apart from those that TLS makes with the same key.
    return f"ppdt ledger {kind} {json.dumps(content)}".encode()


def _hash(line: bytes) -> str:
    return hashlib.sha256(line).hexdigest()
