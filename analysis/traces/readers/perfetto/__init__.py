"""Reads Perfetto's protobuf. Its protos are slow to load, so import this only when needed."""
