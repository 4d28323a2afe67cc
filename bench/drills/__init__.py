"""Real faults on the real kernel, recorded by the real product, and `why` scored against the truth."""
