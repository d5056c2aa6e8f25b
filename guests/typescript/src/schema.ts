// Turns a Standard Schema into the JSON Schema that clients see, and parses values with it.

import type { StandardJSONSchemaV1, StandardSchemaV1 } from "@standard-schema/spec";
import { andThen, type MaybePromise } from "./maybe-promise.ts";

export interface JsonSchema {
  type: "object";
  properties?: Record<string, { description?: string; [keyword: string]: unknown }>;
  required?: string[];
  [keyword: string]: unknown;
}

type StandardSchema = StandardSchemaV1 & StandardJSONSchemaV1;

/**
 * A schema of zod, ArkType, Valibot or another Standard Schema library, or plain JSON Schema.
 */
export type Schema = StandardSchema | JsonSchema;

/** The type of what a schema parses to. */
export type Parsed<S> = S extends StandardSchemaV1
  ? StandardSchemaV1.InferOutput<S>
  : Record<string, unknown>;

export const NO_ARGUMENTS: JsonSchema = { type: "object", properties: {} };

const isStandardSchema = (schema: Schema): schema is StandardSchema => "~standard" in schema;

/** The JSON Schema of what `schema` accepts (`input`) or produces (`output`). */
export function toJsonSchema(schema: Schema, side: "input" | "output"): JsonSchema {
  if (!isStandardSchema(schema)) {
    if (Object.values(schema).some((field) => isStandardSchema(Object(field))))
      throw new TypeError("a schema is one object; wrap its fields, as in z.object({ … })");
    return schema;
  }
  const { vendor, jsonSchema: converter } = schema["~standard"];
  if (!converter) {
    throw new TypeError(
      `this ${vendor} schema cannot produce JSON Schema; ` +
        `use zod 4.2 or later, or Valibot's toStandardJsonSchema()`,
    );
  }
  const root = { ...converter[side]({ target: "draft-2020-12" }) };
  delete root.$schema;
  return inlineDefinitions(root) as JsonSchema;
}

/**
 * Some clients send an argument that is behind a `$ref` as a string. So only recursive types keep
 * theirs.
 */
function inlineDefinitions({ $defs, ...root }: Record<string, unknown>): unknown {
  if (!$defs) return root;
  const definitions = new Map(
    Object.entries($defs).map(([name, schema]) => [`#/$defs/${name}`, schema as object]),
  );
  let isRecursive = false;
  const inlineNode = (node: unknown, ancestorRefs: string[]): unknown => {
    if (Array.isArray(node)) return node.map((item) => inlineNode(item, ancestorRefs));
    if (typeof node !== "object" || node === null) return node;
    const { $ref, ...siblings } = node as { $ref: string };
    if (ancestorRefs.includes($ref)) isRecursive = true;
    else if (definitions.has($ref))
      return inlineNode({ ...definitions.get($ref), ...siblings }, [...ancestorRefs, $ref]);
    return Object.fromEntries(
      Object.entries(node).map(([key, value]) => [key, inlineNode(value, ancestorRefs)]),
    );
  };
  const inlined = inlineNode(root, []) as object;
  return isRecursive ? { ...inlined, $defs } : inlined;
}

/** A value failed validation. It is the caller's error, so it is not logged. */
export class ValidationError extends Error {}

/**
 * Applies the defaults, transforms and refinements that JSON Schema, which the host checks, cannot
 * express.
 */
export function createParser(schema: Schema): (value: unknown) => MaybePromise<unknown> {
  if (!isStandardSchema(schema)) return (value) => value;
  const standard = schema["~standard"];
  return (value) => andThen(standard.validate(value), unwrapResult);
}

/**
 * Runs `schema` once while the module loads, so that the state that its library initializes on
 * first use is in the snapshot. zod compiles each object's parser then, which would otherwise take
 * most of the time of a new instance.
 */
export function warmUpParser(schema: Schema, json: JsonSchema): void {
  if (!isStandardSchema(schema)) return;
  // The promise catches both a synchronous exception and a rejection. The result is irrelevant.
  new Promise((resolve) => resolve(schema["~standard"].validate(createSkeleton(json)))).catch(
    () => {},
  );
}

/**
 * Creates a value that has each object and array of a schema. Its leaves are null, so few of the
 * app's own refinements run.
 */
function createSkeleton({ type, properties = {}, items = {} }: Record<string, unknown>): unknown {
  if (type === "array") return [createSkeleton(Object(items))];
  if (type !== "object") return null;
  return Object.fromEntries(
    Object.entries(Object(properties)).map(([name, property]) => [
      name,
      createSkeleton(Object(property)),
    ]),
  );
}

function unwrapResult(result: StandardSchemaV1.Result<unknown>): unknown {
  if (!result.issues) return result.value;
  const messages = result.issues.map(({ path = [], message }) => {
    const keys = path.map((step) => String(typeof step === "object" ? step.key : step));
    return keys.length > 0 ? `${keys.join(".")}: ${message}` : message;
  });
  throw new ValidationError(messages.join("; "));
}
