import io
from zipfile import ZIP_BZIP2, ZIP_LZMA, ZipFile

import pytest

from analysis.errors import BadInput
from analysis.formats.zips import open_zip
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
