OWN = {"decode_attention": {"batch": 3, "seq": 75, "variation": 0.9, "page_size": 5, "prefix": 20}}


def can_run(row):
    return None
