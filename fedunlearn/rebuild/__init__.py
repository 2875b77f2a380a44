"""The mathematics of `rebuild`: a linear model on propagated features, from sums over clients.

A linear model is one matrix, [features + 1, classes], whose last row is the bias. Z stands for
the propagated features with a column of ones.
"""
