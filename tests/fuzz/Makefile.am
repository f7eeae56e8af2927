# Fuzzing the parsers.
