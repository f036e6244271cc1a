import io
from contextlib import suppress
from zipfile import ZIP_BZIP2, ZIP_LZMA, ZipFile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from analysis.errors import BadInput
from analysis.formats.zips import ZIP_DAMAGE, open_zip
from analysis.limits import MAX_TEXT_BYTES

CONTENT = b"0123456789" * 1000
pytestmark = pytest.mark.parametrize("method", [ZIP_BZIP2, ZIP_LZMA])


def zipped(method, declared):
    with ZipFile(buffer := io.BytesIO(), "w", method) as archive:
        archive.writestr("a", CONTENT)
        archive.getinfo("a").file_size = declared
    return buffer


def test_a_zip_of_another_method_opens(method):
    with open_zip(zipped(method, len(CONTENT)), "mocks.zip") as archive:
        assert archive.read("a") == CONTENT


@pytest.mark.parametrize("declared", [len(CONTENT) - 1, MAX_TEXT_BYTES + 1])
def test_one_that_understates_its_size_or_is_too_large_is_refused(method, declared):
    with pytest.raises(BadInput, match=r"mocks\.zip .* Zip it with deflate"):
        open_zip(zipped(method, declared), "mocks.zip")


@given(place=st.integers(0, 200), byte=st.integers(0, 255))
def test_damage_anywhere_gives_the_content_or_a_known_error(method, place, byte):
    data = bytearray(zipped(method, len(CONTENT)).getvalue())
    data[place % len(data)] = byte
    with suppress(BadInput, *ZIP_DAMAGE), open_zip(io.BytesIO(data), "mocks.zip") as archive:
        assert all(archive.read(entry) == CONTENT for entry in archive.infolist())
