//! Sizes as people type and read them.

use std::num::NonZeroU64;

use bytesize::ByteSize;

/// Reads `32MiB`, `32mib`, `1.5 GiB`, `2GB` (decimal) or a plain number of bytes.
pub fn parse(text: &str) -> Result<NonZeroU64, String> {
    let size: ByteSize = text
        .trim()
        .parse()
        .map_err(|_| "write a number and a unit, such as 32MiB, 1.5GiB or 2GB, with a point for decimals")?;
    NonZeroU64::new(size.as_u64()).ok_or_else(|| "it must be 1 byte or more".to_owned())
}

/// In binary units, such as `1.5 GiB`.
pub fn display(bytes: u64) -> String {
    ByteSize(bytes).display().iec().to_string().replace(".0 ", " ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_parse_as_people_type_them() {
        for (text, bytes) in [
            ("32MiB", 32 << 20),
            ("32mib", 32 << 20),
            (" 1.5 GiB ", 3 << 29),
            ("2GB", 2_000_000_000),
            ("768001", 768_001),
        ] {
            assert_eq!(parse(text).unwrap().get(), bytes, "{text}");
        }
    }

    #[test]
    fn unclear_sizes_are_refused() {
        for text in ["", "0", "0.1B", "-1MiB", "1,5GiB", "MiB", "12 parsecs", "1.2.3GB"] {
            assert!(parse(text).is_err(), "{text}");
        }
    }
}
