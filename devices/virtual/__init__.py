"""Virtual phones and the virtual app, for the demo and the tests."""
