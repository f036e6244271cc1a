"""Reads the profiles that `simpleperf report-sample --protobuf` writes."""
