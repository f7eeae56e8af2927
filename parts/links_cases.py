OWN = {}


def can_run(row):
    return None
