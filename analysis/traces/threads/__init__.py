"""Where an app's main thread spent its time, from a system trace's scheduling events and spans."""
