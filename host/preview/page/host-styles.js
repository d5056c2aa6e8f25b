// The style variables that MCP Apps lets a host offer to its views, with this page's colours and
// typography.

/** @import { McpUiStyles, McpUiTheme } from "@modelcontextprotocol/ext-apps" */

/** Each role's background, text and border colour: for the light theme, then for the dark theme. */
const COLORS = {
  primary: ["#ffffff #1b1c22 #d9dae2", "#1a1b21 #ececf1 #3a3c48"],
  secondary: ["#f6f6f9 #565967 #e6e7ec", "#22232b #a9acbb #2c2e38"],
  tertiary: ["#ededf2 #6e7180 #f0f0f4", "#2c2e38 #8d90a0 #24252d"],
  inverse: ["#1b1c22 #ffffff #3a3c48", "#ececf1 #1b1c22 #d9dae2"],
  ghost: ["transparent #6e7180 transparent", "transparent #8d90a0 transparent"],
  disabled: ["#f6f6f9 #a3a5b1 #e6e7ec", "#22232b #616473 #2c2e38"],
  info: ["#eeecfe #5340d8 #b9b1f6", "#2a2650 #b0a6ff #5a4fc0"],
  danger: ["#fdeceb #b9261c #f1aca7", "#43201f #ff9d95 #8f3a35"],
  success: ["#e5f6ec #14733c #93d5ae", "#16342a #74d99f #2c7350"],
  warning: ["#fdf2d9 #825500 #e9c672", "#3b2f14 #f0c560 #80641f"],
};
const ROLES_WITH_RING = ["primary", "secondary", "inverse", "info", "danger", "success", "warning"];
const TEXT_SIZES = { xs: 12, sm: 13, md: 14, lg: 16 };
const HEADING_SIZES = { xs: 13, sm: 14, md: 16, lg: 18, xl: 22, "2xl": 26, "3xl": 32 };
const WEIGHTS = { normal: 400, medium: 500, semibold: 600, bold: 700 };
const RADII = { xs: 2, sm: 4, md: 6, lg: 8, xl: 12, full: 9999 };
const SHADOWS = { hairline: "0 0 0 1px", sm: "0 1px 2px", md: "0 2px 8px", lg: "0 8px 24px" };

/** @param {McpUiTheme} theme */
export function buildHostStyles(theme) {
  const pageStyle = getComputedStyle(document.documentElement);
  const variables = [
    ...Object.entries(COLORS).flatMap(([role, [light = "", dark = ""]]) => {
      const [background, text, border] = (theme === "dark" ? dark : light).split(" ");
      const colors = Object.entries({
        background,
        text,
        border,
        ...(ROLES_WITH_RING.includes(role) && { ring: text }),
      });
      return colors.map(([category, color]) => [`--color-${category}-${role}`, color]);
    }),
    ...buildTypeScale("text", TEXT_SIZES, 1.5),
    ...buildTypeScale("heading", HEADING_SIZES, 1.25),
    ...Object.entries(WEIGHTS).map(([name, weight]) => [`--font-weight-${name}`, `${weight}`]),
    ...Object.entries(RADII).map(([name, radius]) => [`--border-radius-${name}`, `${radius}px`]),
    ...Object.entries(SHADOWS).map(([name, shape]) => [`--shadow-${name}`, `${shape} #0000001a`]),
    ...["--font-sans", "--font-mono"].map((name) => [name, pageStyle.getPropertyValue(name)]),
    ["--border-width-regular", "1px"],
  ];
  return { variables: /** @type {McpUiStyles} */ (Object.fromEntries(variables)) };
}

/**
 * @param {string} category
 * @param {Record<string, number>} sizes
 * @param {number} lineHeight
 */
function buildTypeScale(category, sizes, lineHeight) {
  return Object.entries(sizes).flatMap(([name, size]) => [
    [`--font-${category}-${name}-size`, `${size}px`],
    [`--font-${category}-${name}-line-height`, `${lineHeight}`],
  ]);
}
