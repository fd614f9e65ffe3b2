// Spells out the characters that could make a command look like another.

/** Controls, bidi and other marks with no glyph, and every space but the plain one. */
const HIDDEN = /((?![\n\t ])[\p{Cc}\p{Cf}\p{Z}\p{Default_Ignorable_Code_Point}])/u;

export const hasHidden = (text: string) => HIDDEN.test(text);

export function visible(text: string) {
  return text.split(HIDDEN).map((part, index) => {
    if (index % 2 === 0) return part;
    const code = part.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0");
    return <mark class="hidden-character">{`U+${code}`}</mark>;
  });
}
