"""TLS contexts: whom they trust, and which certificate they show."""

import ssl
import tempfile


def verifying_context(authorities: str = "") -> ssl.SSLContext:
    """Trusts what a Go program would: the PEM bundle, or without one the system's authorities.

    Raises SSLError, or TypeError for text that is not ASCII, if the bundle is not valid.
    """
    context = ssl.create_default_context(cadata=authorities or None)
    # Any certificate of the bundle is an anchor, though it be an intermediate one.
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    # The authorities of older clusters lack extensions that this flag demands.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return context


def unverified_context() -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context


def load_pem(context: ssl.SSLContext, pem: bytes) -> None:
    """Give it a key and its chain of certificates. Raises SSLError."""
    with tempfile.NamedTemporaryFile() as file:  # `ssl` reads a key only from a file.
        file.write(pem)
        file.flush()
        # Without a password, OpenSSL would ask the terminal for that of an encrypted key.
        context.load_cert_chain(file.name, password="")
