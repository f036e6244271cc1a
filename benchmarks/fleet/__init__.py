"""What the chaos and load benchmarks are made of. They read /proc, so they need Linux."""
