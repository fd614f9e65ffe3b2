// Writes src/protocol.ts from schemas/openrpc.json. With --check, fails if that file is stale.
import { readFileSync, writeFileSync } from "node:fs";
import { compile } from "json-schema-to-typescript";

const source = new URL("../../../schemas/openrpc.json", import.meta.url);
const target = new URL("../src/protocol.ts", import.meta.url);
const { info, methods, components } = JSON.parse(readFileSync(source, "utf8"));

const mapValues = (object, change) =>
  Object.fromEntries(Object.entries(object).map(([key, value]) => [key, change(value)]));

const record = (properties, description) => ({
  type: "object",
  description,
  properties,
  required: Object.keys(properties),
});

/** Restates a schema in the forms that the generator turns into types that narrow. */
function restate(schema) {
  if (schema === true) return { tsType: "unknown" };
  const { $ref, description, allOf, anyOf, oneOf, ...own } = schema;
  // By name, since the generator copies a type for each reference that has a description.
  if ($ref) return { description, tsType: $ref.split("/").pop() };
  if (!allOf && !anyOf && !oneOf) return { description, ...restatePlain(own) };

  const parts = [...(own.properties ? [own] : []), ...(allOf ?? [])].map(restate);
  const variants = anyOf ?? oneOf;
  if (variants) parts.push({ anyOf: withoutCatchAll(variants).map(documentTag).map(restate) });
  return parts.length === 1 ? { ...parts[0], description } : { description, allOf: parts };
}

function restatePlain(schema) {
  const { properties, items, additionalProperties: values } = schema;
  if (properties) {
    return { ...schema, properties: mapValues(properties, restate), additionalProperties: false };
  }
  if (items) return { ...schema, items: restate(items) };
  if (values) return { ...schema, additionalProperties: restate(values) };
  if (schema.type === "object") return { tsType: "Record<string, never>" };
  return schema.type ? schema : { tsType: "unknown" };
}

const tagOf = (variant) =>
  Object.entries(variant.properties ?? {}).find(([, property]) => property.const)?.[0];

/** A variant that takes any object would keep a tagged union from narrowing. */
function withoutCatchAll(variants) {
  const isCatchAll = (variant) => variant.type === "object" && !variant.properties;
  return variants.some(tagOf) ? variants.filter((variant) => !isCatchAll(variant)) : variants;
}

/** A member of a union cannot have a doc comment, but its tag can. */
function documentTag({ description, ...variant }) {
  const tag = tagOf(variant);
  if (!tag) return variant;
  const properties = { ...variant.properties, [tag]: { description, ...variant.properties[tag] } };
  return { ...variant, properties };
}

function methodMap(side, description) {
  const signature = (method) =>
    record(
      { params: method["x-params"], ...(method.result && { result: method.result.schema }) },
      method.description,
    );
  const served = methods.filter((method) => method["x-servedBy"] === side);
  return record(Object.fromEntries(served.map((m) => [m.name, signature(m)])), description);
}

const schemas = {
  Methods: methodMap("daemon", "The methods that the daemon serves."),
  FrontendMethods: methodMap("frontend", "The requests and notifications that the daemon sends."),
  ExtensionMethods: methodMap("extension", "What the daemon sends to extensions only."),
  ...components.schemas,
};
const options = { bannerComment: "", ignoreMinAndMaxItems: true, style: { printWidth: 100 } };
const types = await Promise.all(
  Object.entries(schemas).map(([name, schema]) => compile(restate(schema), name, options)),
);
const codes = Object.entries(components.errors).map(
  ([kind, { code, message }]) => `  /** ${message} */\n  ${kind}: ${code},\n`,
);
const text = [
  "// The protocol's types, generated from schemas/openrpc.json by `npm run generate`.\n",
  `export const PROTOCOL_VERSION = ${info.version};\n`,
  `export const ERROR_CODES = {\n${codes.join("")}} as const;\n`,
  ...types.map((type) => type.replace(/\/\*\*\n +\* (.*)\n +\*\//g, "/** $1 */")),
].join("\n");

if (!process.argv.includes("--check")) {
  writeFileSync(target, text);
} else if (readFileSync(target, "utf8") !== text) {
  console.error("src/protocol.ts does not match schemas/openrpc.json; run `npm run generate`");
  process.exitCode = 1;
}
