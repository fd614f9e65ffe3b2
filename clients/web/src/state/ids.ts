// Ids that the page chooses itself, so that a request is safe to send again.

/** `crypto.randomUUID` is missing on a page that came over plain HTTP from another machine. */
export function newId(): string {
  const bytes = [...crypto.getRandomValues(new Uint8Array(16))];
  const hex = bytes.map((byte) => byte.toString(16).padStart(2, "0")).join("");
  return hex.replace(/^(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
}
