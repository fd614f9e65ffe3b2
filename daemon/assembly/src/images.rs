//! The images that come with a prompt.

use agentd_platform::blocking;
use agentd_protocol::{Error, ErrorKind, Image};

const MAX_IMAGES: usize = 20;

/// Returns them as they may be stored, and sent to a model.
pub(crate) async fn checked(images: Vec<Image>) -> Result<Vec<Image>, Error> {
    if images.len() > MAX_IMAGES {
        let problem = format!("a prompt has at most {MAX_IMAGES} images");
        return Err(Error::new(ErrorKind::Limit, problem));
    }
    let check = |(number, image): (usize, Image)| {
        agentd_tools::images::check(&image).map_err(|problem| {
            Error::new(ErrorKind::InvalidParams, format!("image {number}: {problem}"))
        })
    };
    blocking(move || (1..).zip(images).map(check).collect()).await
}
