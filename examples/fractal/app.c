// Draws the Mandelbrot set in the sandbox. A click in the view calls the tool again, with a higher
// zoom.

#include <math.h>

#include "png.h"
#include "wasmpane.h"

enum { WIDTH = 800, HEIGHT = 480 };

static const char VIEW[] = {
#embed "view.html"
    , 0};

/// Returns 0 inside the set and far from it, rising to 1 at its edge. Distance estimation keeps
/// thin filaments visible at any zoom.
static double compute_brightness(double x, double y, double pixel_size, int max_iterations) {
  double q = (x - 0.25) * (x - 0.25) + y * y;
  bool in_largest_bulbs = q * (q + x - 0.25) < 0.25 * y * y || (x + 1) * (x + 1) + y * y < 0.0625;
  if (in_largest_bulbs) return 0;

  double re = 0, im = 0, derivative_re = 0, derivative_im = 0;
  for (int step = 0; step < max_iterations; step++) {
    double next_derivative_re = 2 * (re * derivative_re - im * derivative_im) + 1;
    double next_re = re * re - im * im + x;
    derivative_im = 2 * (re * derivative_im + im * derivative_re);
    im = 2 * re * im + y;
    derivative_re = next_derivative_re;
    re = next_re;
    if (re * re + im * im > 1e6) {
      double magnitude = hypot(re, im);
      double distance_in_pixels =
          magnitude * log(magnitude) / hypot(derivative_re, derivative_im) / pixel_size;
      return fmax(0, 1 - log1p(3 * distance_in_pixels) / 8);
    }
  }
  return 0;
}

static void fill_palette(uint8_t palette[256][3]) {
  static const uint8_t STOPS[][3] = {
      {9, 10, 28}, {24, 22, 74}, {84, 40, 150}, {204, 66, 132}, {255, 160, 90}, {255, 246, 214}};
  for (int index = 0; index < 256; index++) {
    int stop = index * 5 / 256;
    int fraction = index * 5 % 256;
    for (int channel = 0; channel < 3; channel++)
      palette[index][channel] =
          (STOPS[stop][channel] * (256 - fraction) + STOPS[stop + 1][channel] * fraction) / 256;
  }
}

static void draw_mandelbrot(wp_json arguments) {
  double x = wp_number(wp_field(arguments, "x"), -0.65);
  double y = wp_number(wp_field(arguments, "y"), 0);
  double zoom = wp_number(wp_field(arguments, "zoom"), 1);
  double pixel_size = 4.2 / zoom / WIDTH;
  int max_iterations = 300 + 100 * log2(zoom);

  uint8_t *pixels = wp_alloc(WIDTH * HEIGHT);
  for (int row = 0; row < HEIGHT; row++) {
    if (row % 48 == 0) wp_progress(row, HEIGHT, nullptr);
    double im = y - (row + 0.5 - HEIGHT / 2) * pixel_size;
    for (int column = 0; column < WIDTH; column++) {
      double re = x + (column + 0.5 - WIDTH / 2) * pixel_size;
      pixels[row * WIDTH + column] = 255 * compute_brightness(re, im, pixel_size, max_iterations);
    }
  }
  uint8_t palette[256][3];
  fill_palette(palette);

  wp_reply_bytes("image/png", png_encode(WIDTH, HEIGHT, pixels, palette));
  wp_reply_json(wp_format(WP_JSON({"x": %.15g, "y": %.15g, "zoom": %.15g, "span": %.15g}),
                          x, y, zoom, pixel_size * WIDTH));
}

const wp_app wp_main = {
    .title = "Fractal",
    .tools = WP_LIST(wp_tool, {
        .name = "draw_mandelbrot",
        .description = "Draws the Mandelbrot set around a point. "
                       "Try x -0.7453, y 0.1127, zoom 600.",
        .input_schema = WP_JSON({
          "type": "object",
          "properties": {
            "x": {"type": "number", "description": "Real part of the centre",
                  "minimum": -4, "maximum": 4, "default": -0.65},
            "y": {"type": "number", "description": "Imaginary part",
                  "minimum": -4, "maximum": 4, "default": 0},
            "zoom": {"type": "number", "minimum": 1, "maximum": 1e11, "default": 1}
          }
        }),
        .view = "ui://fractal/view",
        .read_only = true,
        .call = draw_mandelbrot,
    }),
    .views = WP_LIST(wp_view, {.name = "fractal", .uri = "ui://fractal/view", .html = VIEW}),
};
