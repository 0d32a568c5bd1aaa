"""The functions whose results are random or not Go's. The others are in results_in_go.txt."""

import re
import subprocess
import sys

import bcrypt
import pytest
from cryptography import x509

from tiphys.expressions.errors import ExpressionError
from tiphys.expressions.expr import EXTRAS, compile_expression


def evaluate(source):
    return compile_expression(source).evaluate({})


def test_all_211_functions_but_the_two_that_read_the_environment_are_there():
    assert len(set(EXTRAS["sprig"])) == 209
    assert not {"env", "expandenv"} & set(EXTRAS["sprig"])


@pytest.mark.parametrize(
    ("call", "shape"),
    [
        ("randAlphaNum(30)", "[A-Za-z0-9]{30}"),
        ("randAlpha(30)", "[A-Za-z]{30}"),
        ("randNumeric(30)", "[0-9]{30}"),
        ("randAscii(30)", "[ -~]{30}"),
        ("randBytes(30)", "[A-Za-z0-9+/]{40}"),
        ("shuffle('abcdefghijklmnopqrstuvwxyz')", "[a-z]{26}"),
        ("uuidv4()", "[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[0-9a-f]{4}-[0-9a-f]{12}"),
        ("genPrivateKey('ecdsa')", "(?s)-----BEGIN EC PRIVATE KEY-----.*"),
    ],
)
def test_random_value_has_its_shape_and_is_new_each_time(call, shape):
    first, second = evaluate(f"sprig.{call}"), evaluate(f"sprig.{call}")
    assert re.fullmatch(shape, first)
    assert first != second


def test_random_integer_excludes_its_maximum():
    assert set(evaluate("map(1..200, sprig.randInt(3, 5))")) == {3, 4}


def test_htpasswd_holds_a_bcrypt_hash():
    user, hashed = evaluate("sprig.htpasswd('me', 'secret')").split(":")
    assert user == "me"
    assert bcrypt.checkpw(b"secret", hashed.encode())


def test_derived_password_is_the_one_in_sprigs_manual():
    source = "sprig.derivePassword(1, 'long', 'password', 'user', 'example.com')"
    assert evaluate(source) == "ZedaFaxcZaso9*"


def test_encryption_can_be_undone_and_reads_what_sprig_wrote():
    assert evaluate("sprig.decryptAES('key', sprig.encryptAES('key', 'héllo'))") == "héllo"
    written = "30tEfhuJSVRhpG97XCuWgz2okj7L8vQ1s6V9zVUPeDQ="
    assert evaluate(f"sprig.decryptAES('secretkey', '{written}')") == "plaintext"


def test_certificate_is_signed_by_its_authority():
    texts = evaluate(
        """let made = sprig.genCAWithKey('root', 2, sprig.genPrivateKey('ed25519'));
        let ca = sprig.buildCustomCert(toBase64(made.Cert), toBase64(made.Key));
        [ca.Cert, sprig.genSignedCert('leaf', nil, ['a.test'], 1, ca).Cert]"""
    )
    authority, leaf = (x509.load_pem_x509_certificate(text.encode()) for text in texts)
    leaf.verify_directly_issued_by(authority)
    names = leaf.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    assert names.get_values_for_type(x509.DNSName) == ["a.test"]


def test_a_bad_address_in_a_certificate_is_refused():
    with pytest.raises(ExpressionError, match="nowhere"):
        evaluate("sprig.genSelfSignedCert('a', ['nowhere'], [], 1)")


def test_a_common_function_loads_no_heavy_library():
    program = (
        "import sys; from tiphys.expressions.expr import compile_expression;"
        "compile_expression('sprig.trim(` a`)').evaluate({});"
        "print(*{'re2', 'cryptography', 'bcrypt', 'zoneinfo', 'fractions'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "\n"


def test_an_address_resolves_to_itself():
    assert evaluate("sprig.getHostByName('127.0.0.1')") == "127.0.0.1"


@pytest.mark.parametrize(
    "moment",
    [
        "'2020-02-29T23:30:00Z'",
        "'2020-03-01T01:30:00+02:00'",
        "'2020-02-29'",
        "fromJSON('1583019000')",
    ],
)
def test_a_timestamp_is_formatted_and_not_the_present(moment):
    assert evaluate(f"sprig.date('2006-01-02', {moment})") == "2020-02-29"
