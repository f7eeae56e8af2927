"""`trace`: a run as a timeline, in the JSON trace format that Perfetto reads."""
