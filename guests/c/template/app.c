// Charts the odds of each sum that some dice can show.

#include "wasmpane.h"

static const char VIEW[] = {
#embed "view.html"
    , 0};

/// Counts the ways in which `dice` dice can add up to `sum`.
static int count_ways(int dice, int sum) {
  if (dice == 0) return sum == 0;
  int total = 0;
  for (int face = 1; face <= 6; face++) total += count_ways(dice - 1, sum - face);
  return total;
}

static void dice_odds(wp_json arguments) {
  int dice = wp_number(wp_field(arguments, "dice"), 2);
  wp_text bars = {""};
  for (int sum = dice; sum <= 6 * dice; sum++)
    wp_append(&bars, WP_JSON(%s{"label": "%d", "value": %d}), bars.size ? "," : "", sum,
              count_ways(dice, sum));
  const char *title = wp_format("Ways to roll each sum with %dd6", dice);
  wp_reply_json(wp_format(WP_JSON({"title": %s, "bars": [%s]}), wp_quote(title), bars.data));
}

const wp_app wp_main = {
    .title = "app-name",
    .tools = WP_LIST(wp_tool, {
        .name = "dice_odds",
        .description = "Charts in how many ways six-sided dice can add up to each sum.",
        .input_schema = WP_JSON({
          "type": "object",
          "properties": {"dice": {"type": "integer", "minimum": 1, "maximum": 6, "default": 2}}
        }),
        .view = "ui://app-name/view",
        .read_only = true,
        .call = dice_odds,
    }),
    .views = WP_LIST(wp_view, {.name = "chart", .uri = "ui://app-name/view", .html = VIEW}),
};
