import signal

# A shell starts background commands with Ctrl-C ignored, and the tests of interrupts would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
