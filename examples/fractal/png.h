#pragma once

#include "wasmpane.h"

/// A PNG file of `width` by `height` indices into a palette of 256 colours.
wp_bytes png_encode(int width, int height, const uint8_t *pixels, const uint8_t palette[256][3]);
