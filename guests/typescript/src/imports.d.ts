// The modules that the engine and the build supply to component.ts.

declare module "wasmpane:app/host@0.1.0" {
  export const { setting, log, resourceChanged }: import("./wit.ts").Imports["host"];
}

declare module "wasmpane:app/input@0.1.0" {
  export const { findResponse }: import("./wit.ts").Imports["input"];
}

declare module "wasmpane:app/request@0.1.0" {
  export const {
    caller,
    clientCapabilities,
    meta,
    progress,
  }: import("./wit.ts").Imports["request"];
}

declare module "wasmpane:app/routing@0.1.0" {
  export const { declaredUri }: import("./wit.ts").Imports["routing"];
}

declare module "wasmpane:app/storage@0.1.0" {
  export const { get, set, swap, scan }: import("./wit.ts").Imports["storage"];
}

/** The app's main module. */
declare module "wasmpane:main" {
  const app: unknown;
  export default app;
}

/** The text of guests/view/wasmpane.js. */
declare module "wasmpane:view-helper" {
  const script: string;
  export default script;
}
