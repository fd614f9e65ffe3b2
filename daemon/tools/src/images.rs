//! Makes an image one that providers accept. A refused image would fail every later request too.

use std::io::Cursor;

use agentd_protocol::Image;
use base64::prelude::{BASE64_STANDARD, Engine};
use image::{DynamicImage, ImageFormat, ImageReader, ImageResult};

pub const MAX_FILE_BYTES: usize = 20 << 20;
const MAX_SIDE: u32 = 2000;
/// Stays under 5 MB, the lowest limit among providers, once it is in base64.
const MAX_SENT_BYTES: usize = 3_500_000;
const MAX_DECODED_BYTES: u64 = 256 << 20;

pub(crate) fn is_image(head: &[u8]) -> bool {
    image::guess_format(head).is_ok_and(|format| format.reading_enabled())
}

/// As [`fit`], for an image that a frontend sent.
pub fn check(image: &Image) -> Result<Image, String> {
    fit(&BASE64_STANDARD.decode(&image.data).map_err(|error| format!("not base64: {error}"))?)
}

/// Passes a good image on unchanged, and scales or converts any other. This can take a while.
pub(crate) fn fit(bytes: &[u8]) -> Result<Image, String> {
    if bytes.len() > MAX_FILE_BYTES {
        return Err(format!("the image is over {} MiB; scale it down first", MAX_FILE_BYTES >> 20));
    }
    convert(bytes)
        .map_err(|error| format!("not a usable PNG, JPEG, GIF, WebP or BMP image: {error}"))
}

fn convert(bytes: &[u8]) -> ImageResult<Image> {
    let format = image::guess_format(bytes)?;
    let mut reader = ImageReader::with_format(Cursor::new(bytes), format);
    let mut limits = image::Limits::default();
    limits.max_alloc = Some(MAX_DECODED_BYTES);
    reader.limits(limits);
    let mut picture = reader.decode()?;
    let wrap = |bytes: &[u8], format: ImageFormat| Image {
        data: BASE64_STANDARD.encode(bytes),
        mime_type: format.to_mime_type().into(),
    };
    if picture.width().max(picture.height()) > MAX_SIDE {
        picture = picture.thumbnail(MAX_SIDE, MAX_SIDE);
    } else if format != ImageFormat::Bmp && bytes.len() <= MAX_SENT_BYTES {
        return Ok(wrap(bytes, format));
    }
    let mut format = if format == ImageFormat::Jpeg { format } else { ImageFormat::Png };
    loop {
        let mut encoded = Cursor::new(Vec::new());
        picture.write_to(&mut encoded, format)?;
        if encoded.get_ref().len() <= MAX_SENT_BYTES {
            return Ok(wrap(encoded.get_ref(), format));
        }
        if format == ImageFormat::Jpeg {
            picture = picture.thumbnail(picture.width() * 3 / 4 + 1, picture.height() * 3 / 4 + 1);
        }
        (picture, format) = (DynamicImage::from(picture.into_rgb8()), ImageFormat::Jpeg);
    }
}
