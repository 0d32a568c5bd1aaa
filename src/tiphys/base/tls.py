"""Whom a TLS client trusts."""

import ssl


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
