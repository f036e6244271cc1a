"""What is changed on a phone to hold it steady, and the watchdog that undoes it."""
