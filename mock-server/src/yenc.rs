//! yEnc lines, ready for the wire: escaped, dot-stuffed and ended by CRLF.

use wide::u8x32;

pub const LINE_LENGTH: usize = 128;

const CRITICAL: [u8; 4] = [0, b'\n', b'\r', b'='];
const CHUNK: usize = 32;

pub fn encode_lines(mut input: &[u8], out: &mut Vec<u8>) {
    while !input.is_empty() {
        input = &input[encode_line(input, out)..];
    }
}

/// Appends one line made from the start of `input`, and returns how many bytes went into it.
pub fn encode_line(input: &[u8], out: &mut Vec<u8>) -> usize {
    let (mut used, mut column) = (0, 0);
    while used < input.len() && column < LINE_LENGTH {
        // The first and last byte of a line, and of the input, have rules of their own.
        if column > 0 && used + CHUNK < input.len() {
            let (shifted, plain) = shift_chunk(*input[used..].first_chunk().expect("it was just measured"));
            let plain = plain.min(LINE_LENGTH - 1 - column);
            let end = out.len() + plain;
            out.extend_from_slice(&shifted);
            out.truncate(end);
            used += plain;
            column += plain;
            if plain == CHUNK {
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

/// Adds 42 to each byte, and counts how many come before the first critical one.
fn shift_chunk(bytes: [u8; CHUNK]) -> ([u8; CHUNK], usize) {
    let shifted = u8x32::from_array(bytes) + u8x32::splat(42);
    let critical = CRITICAL.iter().fold(u8x32::splat(0), |found, &byte| found | shifted.simd_eq(u8x32::splat(byte)));
    (shifted.to_array(), critical.to_bitmask().trailing_zeros() as usize)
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
