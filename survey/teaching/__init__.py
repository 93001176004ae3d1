"""The teaching loop: which clips to ask, what was missed, similar sounds, and learning from verdicts."""

ROUND = 60  # verdicts that make it worth retraining
