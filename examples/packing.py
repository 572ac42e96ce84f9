"""Lays out weights as the examples' kernels take them."""

import numpy as np


def padded(array, *axes):
    """With zeros up to a multiple of four along these axes."""
    return np.pad(array, [(0, -size % 4 * (axis in axes)) for axis, size in enumerate(array.shape)])


def conv_weights(weights):
    """From (K, K, input channel, output channel), for conv.tmpl and conv_winograd.tmpl."""
    height, width, inputs, outputs = (weights := padded(weights, 2, 3)).shape
    return weights.reshape(height * width, inputs, outputs // 4, 4)


def dense_weights(weights):
    """From (output channel, input channel), for fully_connected.tmpl."""
    return (weights := padded(weights, 0, 1)).reshape(len(weights), -1, 4)
