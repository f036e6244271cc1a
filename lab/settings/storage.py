"""Where uploads and stored files go."""

from lab.settings.site import HOME

FILES_FOLDER = HOME / "files"

FILE_UPLOAD_HANDLERS = ["django.core.files.uploadhandler.TemporaryFileUploadHandler"]
FILE_UPLOAD_TEMP_DIR = HOME / "uploads"
# An import may bring a file for each run of each benchmark.
DATA_UPLOAD_MAX_NUMBER_FILES = 500
