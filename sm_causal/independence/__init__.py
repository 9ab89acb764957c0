"""Tests of conditional independence, each answering a batch of questions at once."""
