//! The operations of the OCI distribution API on one repository, with size limits and timeouts.

use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Method, header};
use oci_client::manifest::{
    IMAGE_MANIFEST_MEDIA_TYPE, OCI_IMAGE_INDEX_MEDIA_TYPE, OCI_IMAGE_MEDIA_TYPE, OciDescriptor,
};
use url::Url;
use wasmpane_model::Digest;

use super::error::RegistryError;
use super::reference::{OciReference, format_oci_digest, parse_oci_digest};
use super::session::{RegistryRequest, RegistrySession, RepositoryAccess, resolve_location};
use crate::outbound::read_bounded_body;

/// The timeout for a manifest or a list. A server that starts waits this long for an unresponsive
/// registry before it uses the cached copy.
const METADATA_TIMEOUT: Duration = Duration::from_secs(10);
/// The timeout for uploading or downloading a blob.
const BLOB_TIMEOUT: Duration = Duration::from_mins(10);
/// The size that the distribution specification requires clients to accept.
const MAX_MANIFEST_BYTES: usize = 4 << 20;

pub(super) struct RepositoryClient {
    session: RegistrySession,
    /// The digest that the reference pins, or else its tag.
    manifest_name: String,
}

/// A manifest, or one page of a list of referrers.
pub(super) struct RegistryDocument {
    pub(super) text: String,
    pub(super) next_page_url: Option<Url>,
}

impl RepositoryClient {
    pub(super) async fn new(
        reference: &OciReference,
        access: RepositoryAccess,
    ) -> anyhow::Result<Self> {
        let image = &reference.image;
        Ok(Self {
            session: RegistrySession::new(reference, access).await?,
            manifest_name: image.digest().or(image.tag()).unwrap_or("latest").into(),
        })
    }

    /// Uploads `blob` in one request, because not every registry accepts a chunked upload.
    pub(super) async fn push_blob(&self, blob: Bytes) -> anyhow::Result<()> {
        let request = RegistryRequest::new(Method::POST, self.session.build_url("blobs/uploads/"));
        let response = self
            .session
            .send_request(&request, METADATA_TIMEOUT)
            .await?;
        let mut url =
            resolve_location(&response).context("the registry gave no location for the upload")?;
        let digest = format_oci_digest(Digest::compute(&blob));
        url.query_pairs_mut().append_pair("digest", &digest);
        let request = build_upload(url, "application/octet-stream", blob);
        self.session.send_request(&request, BLOB_TIMEOUT).await?;
        Ok(())
    }

    pub(super) async fn push_manifest(&self, manifest: String) -> anyhow::Result<()> {
        let url = self.build_manifest_url(&self.manifest_name);
        let request = build_upload(url, OCI_IMAGE_MEDIA_TYPE, manifest.into());
        self.session
            .send_request(&request, METADATA_TIMEOUT)
            .await?;
        Ok(())
    }

    /// Fetches the manifest that the reference names.
    pub(super) async fn fetch_manifest(&self) -> anyhow::Result<String> {
        let url = self.build_manifest_url(&self.manifest_name);
        Ok(self.fetch_document(url).await?.text)
    }

    /// Returns the URL of the manifest with the tag or digest `name`.
    pub(super) fn build_manifest_url(&self, name: &str) -> Url {
        self.session.build_url(&format!("manifests/{name}"))
    }

    /// Returns the URL of the first page of the manifests whose subject is the manifest `subject`.
    pub(super) fn build_referrers_url(&self, subject: Digest) -> Url {
        self.session
            .build_url(&format!("referrers/{}", format_oci_digest(subject)))
    }

    /// Fetches the manifest or the index at `url`.
    pub(super) async fn fetch_document(&self, url: Url) -> anyhow::Result<RegistryDocument> {
        self.session
            .run_with_timeout(METADATA_TIMEOUT, self.read_document(url))
            .await
    }

    async fn read_document(&self, url: Url) -> anyhow::Result<RegistryDocument> {
        // A registry answers 404 for a media type that was not requested. Other types are
        // requested too, because "not a Wasm artifact" is a better error than "not found".
        let media_types = [
            OCI_IMAGE_MEDIA_TYPE,
            IMAGE_MANIFEST_MEDIA_TYPE,
            OCI_IMAGE_INDEX_MEDIA_TYPE,
        ];
        let mut request = RegistryRequest::new(Method::GET, url);
        request
            .headers
            .insert(header::ACCEPT, media_types.join(", ").try_into()?);
        let response = self
            .session
            .send_request(&request, METADATA_TIMEOUT)
            .await?;

        let next_page_url = find_next_page(response.url(), response.headers());
        let announced_digest = response
            .headers()
            .get("docker-content-digest")
            .and_then(|value| parse_oci_digest(value.to_str().ok()?).ok());
        let body = read_body(
            response,
            MAX_MANIFEST_BYTES,
            "a manifest is larger than 4 MiB",
        )
        .await?;
        ensure!(
            announced_digest.is_none_or(|digest| digest == Digest::compute(&body)),
            "the manifest does not match its digest"
        );
        Ok(RegistryDocument {
            text: String::from_utf8(body).context("the manifest is not text")?,
            next_page_url,
        })
    }

    /// Fetches a blob and verifies its digest. At most `descriptor.size` bytes are accepted; the
    /// caller must have bounded that size. The descriptor's `urls` are never followed.
    pub(super) async fn fetch_blob(&self, descriptor: &OciDescriptor) -> anyhow::Result<Vec<u8>> {
        let digest = parse_oci_digest(&descriptor.digest)?;
        let url = self
            .session
            .build_url(&format!("blobs/{}", format_oci_digest(digest)));
        let request = RegistryRequest::new(Method::GET, url);
        let response = self
            .session
            .send_request(&request, METADATA_TIMEOUT)
            .await?;
        let max_bytes = usize::try_from(descriptor.size).unwrap_or(0);
        let body = read_body(
            response,
            max_bytes,
            "a blob is larger than its manifest says",
        );
        let blob = self.session.run_with_timeout(BLOB_TIMEOUT, body).await?;
        ensure!(
            Digest::compute(&blob) == digest,
            "a blob does not match its digest"
        );
        Ok(blob)
    }
}

fn build_upload(url: Url, media_type: &'static str, body: Bytes) -> RegistryRequest {
    let mut request = RegistryRequest::new(Method::PUT, url);
    request
        .headers
        .insert(header::CONTENT_TYPE, HeaderValue::from_static(media_type));
    request.body = body;
    request
}

/// An interrupted body is an outage. One that exceeds `max_bytes` fails with `size_message`.
async fn read_body(
    response: reqwest::Response,
    max_bytes: usize,
    size_message: &'static str,
) -> anyhow::Result<Vec<u8>> {
    let result = read_bounded_body(response, max_bytes).await;
    result.map_err(|error| match error.downcast::<reqwest::Error>() {
        Ok(error) => RegistryError::from(error).into(),
        Err(_) => anyhow!(size_message),
    })
}

/// Returns the target of the `Link` with `rel="next"`, if it has the origin of `page_url`.
fn find_next_page(page_url: &Url, headers: &HeaderMap) -> Option<Url> {
    let is_next_relation = |parameter: &str| {
        let parameter = parameter.replace([' ', '\t', '"', ','], "");
        parameter.eq_ignore_ascii_case("rel=next")
    };
    let (target, _) = headers
        .get_all(header::LINK)
        .iter()
        .filter_map(|value| value.to_str().ok())
        .flat_map(|value| value.split('<'))
        .filter_map(|link| link.split_once('>'))
        .find(|(_, parameters)| parameters.split(';').any(is_next_relation))?;
    let url = page_url.join(target).ok()?;
    (url.origin() == page_url.origin()).then_some(url)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn follows_only_the_next_link_within_the_origin() {
        let page_url = "https://registry.example/v2/a/referrers/b".parse().unwrap();
        let get_next_query = |link| {
            let headers = HeaderMap::from_iter([(header::LINK, HeaderValue::from_static(link))]);
            Some(find_next_page(&page_url, &headers)?.query()?.to_owned())
        };
        for link in [
            r#"</v2/a/referrers/b?n=2>; rel="next""#,
            r#"<?n=0>; rel=prev, <https://registry.example/?n=2>;rel=next, <?n=9>; rel=last"#,
        ] {
            assert_eq!(get_next_query(link).as_deref(), Some("n=2"), "{link}");
        }
        for link in [
            "<?n=0>; rel=prev",
            "<https://other.example/?n=2>; rel=next",
            "<?n=2",
        ] {
            assert_eq!(get_next_query(link), None, "{link}");
        }
    }
}
