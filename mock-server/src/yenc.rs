//! yEnc lines, ready for the wire: escaped, dot-stuffed and ended by CRLF.

pub const LINE_LENGTH: usize = 128;

const CRITICAL: [u8; 4] = [0, b'\n', b'\r', b'='];
const ONES: u64 = u64::from_le_bytes([1; 8]);
const HIGH_BITS: u64 = 0x80 * ONES;

pub fn encode_lines(mut input: &[u8], out: &mut Vec<u8>) {
    while !input.is_empty() {
        input = &input[encode_line(input, out)..];
    }
}

/// Appends one line made from the start of `input`, and returns how many bytes went into it.
pub fn encode_line(input: &[u8], out: &mut Vec<u8>) -> usize {
    let (mut used, mut column) = (0, 0);
    while used < input.len() && column < LINE_LENGTH {
        let inside_line = column > 0 && column + 8 < LINE_LENGTH && used + 8 < input.len();
        if inside_line && let Some(chunk) = input[used..].first_chunk() {
            let (shifted, plain) = shift_word(*chunk);
            let end = out.len() + plain;
            out.extend_from_slice(&shifted);
            out.truncate(end);
            used += plain;
            column += plain;
            if plain == 8 {
                continue;
            }
        }
        let byte = input[used].wrapping_add(42);
        used += 1;
        let at_edge = column == 0 || column + 1 >= LINE_LENGTH || used == input.len();
        if CRITICAL.contains(&byte) || (at_edge && matches!(byte, b' ' | b'\t')) {
            out.extend_from_slice(&[b'=', byte.wrapping_add(64)]);
            column += 2;
        } else {
            if column == 0 && byte == b'.' {
                out.push(b'.');
            }
            out.push(byte);
            column += 1;
        }
    }
    out.extend_from_slice(b"\r\n");
    used
}

/// Adds 42 to eight bytes at once, and counts how many come before the first critical one.
fn shift_word(bytes: [u8; 8]) -> ([u8; 8], usize) {
    let word = u64::from_le_bytes(bytes);
    let shifted = ((word & !HIGH_BITS) + 42 * ONES) ^ (word & HIGH_BITS);
    let critical = CRITICAL.iter().fold(0, |found, &byte| {
        let difference = shifted ^ (u64::from(byte) * ONES);
        found | (difference.wrapping_sub(ONES) & !difference & HIGH_BITS)
    });
    (shifted.to_le_bytes(), critical.trailing_zeros() as usize / 8)
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    /// Bytes that encode to NUL, LF, CR, `=`, space, tab and dot.
    const AWKWARD: [u8; 7] = [214, 224, 227, 19, 246, 223, 4];

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_line_is_legal_and_decodes_to_its_input(
            input in prop::collection::vec(prop_oneof![any::<u8>(), prop::sample::select(&AWKWARD[..])], 1..200)
        ) {
            let mut wire = Vec::new();
            let used = encode_line(&input, &mut wire);
            let mut line = wire.strip_suffix(b"\r\n").unwrap();
            if line[0] == b'.' {
                prop_assert_eq!(line[1], b'.');
                line = &line[1..];
            }
            prop_assert!(line.len() <= LINE_LENGTH + 1);
            prop_assert!(line.len() >= LINE_LENGTH || used == input.len());
            prop_assert!(!line.iter().any(|byte| b"\0\r\n".contains(byte)));
            prop_assert!(!b" \t".contains(&line[0]) && !b" \t".contains(&line[line.len() - 1]));

            let mut bytes = line.iter().copied();
            let mut decoded = Vec::new();
            while let Some(byte) = bytes.next() {
                let byte = if byte == b'=' { bytes.next().unwrap().wrapping_sub(64) } else { byte };
                decoded.push(byte.wrapping_sub(42));
            }
            prop_assert_eq!(&decoded[..], &input[..used]);
        }
    }
}
