"""The state of one virtual phone: processes, files, hardware and Android's services."""
