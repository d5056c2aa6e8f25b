// The settings under which the hostile loads run: the defaults, and scaled-down defaults.
//
// The loads derive their sizes from these values, so that each one requests more than the server
// has at either scale.

export const KIB = 1 << 10;
export const MIB = 1 << 20;
const GIB = 1 << 30;

/** Each row has a configuration key, its default and its scaled-down value. */
const SETTINGS = [
  // Sizes and counts are divided by 16.
  ["server.memory", 4 * GIB, 256 * MIB],
  ["server.bodies", GIB, 64 * MIB],
  ["server.concurrency", 2048, 128],
  ["server.tenant_concurrency", 1536, 96],
  ["server.queue", 8192, 512],
  ["server.connections", 10_000, 625],
  ["server.sessions", 10_000, 625],
  ["limits.concurrency", 1536, 96],
  ["limits.queue", 1024, 64],
  ["limits.memory", 256 * MIB, 16 * MIB],
  ["limits.request", 4 * MIB, 256 * KIB],
  ["tenants.quotas.calls", 2048, 128],
  // Disk space is divided by 64, because only compiled uploads can fill a tenant's quota.
  ["tenants.quotas.bytes", GIB, 16 * MIB],
  ["limits.component", 128 * MIB, 2 * MIB],
  ["limits.storage", 64 * MIB, MIB],
  // A client can stall a reply only if it exceeds the kernel's socket buffers of about 4 MiB.
  ["limits.reply", 16 * MIB, 8 * MIB],
  ["server.unread", 512 * MIB, 64 * MIB],
];

/** Returns a line of wasmpane.toml. Only sizes are as large as 64 KiB, and they are strings. */
function formatSetting(key, value) {
  return value >= 64 * KIB ? `${key} = "${value / KIB}KiB"\n` : `${key} = ${value}\n`;
}

/** The default settings, which need no configuration. `values` has them by key. */
export const DEFAULT_SETTINGS = {
  values: Object.fromEntries(SETTINGS.map(([key, defaultValue]) => [key, defaultValue])),
  config: "",
};

export const SCALED_SETTINGS = {
  values: Object.fromEntries(SETTINGS.map(([key, , scaledValue]) => [key, scaledValue])),
  config: [
    ...SETTINGS.map(([key, , scaledValue]) => formatSetting(key, scaledValue)),
    // The time limit must not free what a hostile call holds.
    'limits.time = "10m"\n',
  ].join(""),
};
