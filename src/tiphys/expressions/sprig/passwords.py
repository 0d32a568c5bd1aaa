"""Sprig's password hashes and symmetric encryption."""

import hashlib
import hmac
import string

import bcrypt
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from tiphys.expressions.errors import ExpressionError
from tiphys.expressions.functions import Function
from tiphys.expressions.host import current_host
from tiphys.expressions.limits import MAX_STEPS, spend
from tiphys.expressions.text import from_base64, from_bytes, to_base64, to_bytes

# These hashes are slow by design, so one expression may make only a few.
_STEPS_PER_HASH = MAX_STEPS // 12
_BLOCK = 16
_ALPHANUMERIC = string.ascii_uppercase + string.ascii_lowercase + string.digits
_TO_BCRYPT_BASE64 = str.maketrans(_ALPHANUMERIC + "+/", "./" + _ALPHANUMERIC)

# The tables of the Master Password algorithm.
_SCOPE = b"com.lyndir.masterpassword"
_LONG_SYLLABLES = (
    *("Cvcv Cvcv Cvcv", "Cvcc Cvcv Cvcv", "Cvcv Cvcc Cvcv", "Cvcv Cvcv Cvcc"),
    *("Cvcc Cvcc Cvcv", "Cvcv Cvcc Cvcc", "Cvcc Cvcv Cvcc"),
)
_TEMPLATES = {
    "maximum": ["anoxxxxxxxxxxxxxxxxx", "axxxxxxxxxxxxxxxxxno"],
    "long": [
        "".join([*syllables.split()[:place], "no", *syllables.split()[place:]])
        for syllables in _LONG_SYLLABLES
        for place in (1, 2, 3)
    ],
    "medium": ["CvcnoCvc", "CvcCvcno"],
    "short": ["Cvcn"],
    "basic": ["aaanaaan", "aannaaan", "aaannaaa"],
    "pin": ["nnnn"],
}
_CONSONANTS = "BCDFGHJKLMNPQRSTVWXYZ"
_LETTERS = "AEIOUaeiou" + _CONSONANTS + _CONSONANTS.lower()
_ALPHABETS = {
    "C": _CONSONANTS,
    "c": _CONSONANTS.lower(),
    "v": "aeiou",
    "a": _LETTERS,
    "n": "0123456789",
    "o": "@&%?,=[]_:-+*$#!'^~;()/.",
    "x": _LETTERS + "0123456789!@#$%^&*()",
}


def _salt() -> bytes:
    """As `bcrypt.gensalt`, which takes no source of random numbers."""
    encoded = to_base64(current_host().random.randbytes(16)).rstrip("=")
    return f"$2a$10${encoded.translate(_TO_BCRYPT_BASE64)}".encode()


def _bcrypt(password: str) -> str:
    if len(data := to_bytes(password)) > 72:
        return "failed to encrypt string with bcrypt: bcrypt: password length exceeds 72 bytes"
    spend(_STEPS_PER_HASH)
    return bcrypt.hashpw(data, _salt()).decode()


def _htpasswd(user: str, password: str) -> str:
    return f"invalid username: {user}" if ":" in user else f"{user}:{_bcrypt(password)}"


def _scoped(text: str) -> bytes:
    data = to_bytes(text)
    return _SCOPE + len(data).to_bytes(4) + data


def _derive(counter: int, kind: str, password: str, user: str, site: str) -> str:
    if kind not in _TEMPLATES:
        return f"cannot find password template {kind}"
    spend(_STEPS_PER_HASH)
    key = hashlib.scrypt(to_bytes(password), salt=_scoped(user), n=32768, r=8, p=2, maxmem=64 << 20)
    seed = hmac.digest(key, _scoped(site) + (counter % (1 << 32)).to_bytes(4), "sha256")
    template = _TEMPLATES[kind][seed[0] % len(_TEMPLATES[kind])]
    alphabets = (_ALPHABETS[letter] for letter in template)
    return "".join(
        chars[byte % len(chars)] for chars, byte in zip(alphabets, seed[1:], strict=False)
    )


def _cipher(password: str, vector: bytes) -> Cipher[modes.CBC]:
    spend(100)
    return Cipher(algorithms.AES(to_bytes(password)[:32].ljust(32, b"\0")), modes.CBC(vector))


def _encrypt(password: str, text: str) -> str:
    if not text:
        return ""
    data, vector = to_bytes(text), current_host().random.randbytes(_BLOCK)
    padding = _BLOCK - len(data) % _BLOCK
    padded = data + bytes([padding]) * padding
    return to_base64(vector + _cipher(password, vector).encryptor().update(padded))


def _decrypt(password: str, text: str) -> str:
    if not text:
        return ""
    data = from_base64(text)
    if len(data) < 2 * _BLOCK or len(data) % _BLOCK:
        raise ExpressionError("decryptAES: the input is not whole blocks")
    padded = _cipher(password, data[:_BLOCK]).decryptor().update(data[_BLOCK:])
    if not 1 <= padded[-1] <= _BLOCK:
        raise ExpressionError("decryptAES: the password is wrong, or the input is damaged")
    return from_bytes(padded[: -padded[-1]])


FUNCTIONS = {
    "bcrypt": Function("string", _bcrypt),
    "htpasswd": Function("string string", _htpasswd),
    "derivePassword": Function("int string string string string", _derive),
    "encryptAES": Function("string string", _encrypt),
    "decryptAES": Function("string string", _decrypt),
}
