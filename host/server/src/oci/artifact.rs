//! The CNCF layout of a Wasm OCI artifact: a manifest, a config that lists the component's
//! interfaces, and one layer.

use anyhow::{Context, bail, ensure};
use bytes::Bytes;
use bytesize::ByteSize;
use oci_client::manifest::{OCI_IMAGE_MEDIA_TYPE, OciDescriptor, OciImageManifest};
use serde_json::{Value, json};
use wasmpane_model::Digest;
use wit_parser::decoding::DecodedWasm;

use super::reference::format_oci_digest;

const CONFIG_MEDIA_TYPE: &str = "application/vnd.wasm.config.v0+json";
const LAYER_MEDIA_TYPE: &str = "application/wasm";

/// What a push sends: the blobs, and then the manifest that names them.
pub(super) struct EncodedArtifact {
    pub(super) blobs: [Bytes; 2],
    pub(super) manifest: String,
}

/// Encodes `component` as an artifact whose layer has the title `name`.
///
/// The result is deterministic, so a repeated push keeps the digest and its signatures.
pub(super) fn encode_artifact(component: Bytes, name: &str) -> anyhow::Result<EncodedArtifact> {
    let mut layer = build_descriptor(LAYER_MEDIA_TYPE, &component);
    layer["annotations"] = json!({ "org.opencontainers.image.title": format!("{name}.wasm") });
    let config = json!({
        "created": "1970-01-01T00:00:00Z",
        "architecture": "wasm",
        "os": "wasip2",
        "layerDigests": [layer["digest"]],
        "component": describe_interfaces(&component)?,
    })
    .to_string();
    let manifest = json!({
        "schemaVersion": 2,
        "mediaType": OCI_IMAGE_MEDIA_TYPE,
        "config": build_descriptor(CONFIG_MEDIA_TYPE, config.as_bytes()),
        "layers": [layer],
    });
    Ok(EncodedArtifact {
        blobs: [config.into(), component],
        manifest: manifest.to_string(),
    })
}

fn build_descriptor(media_type: &str, blob: &[u8]) -> Value {
    json!({
        "mediaType": media_type,
        "digest": format_oci_digest(Digest::compute(blob)),
        "size": blob.len(),
    })
}

fn describe_interfaces(component: &[u8]) -> anyhow::Result<Value> {
    const NOT_AN_APP: &str =
        "the file is not an app; push what `wasmpane build` or `wasmpane pack` made";

    let decoded = wit_parser::decoding::decode(component).context(NOT_AN_APP)?;
    let DecodedWasm::Component(resolve, world_id) = decoded else {
        bail!(NOT_AN_APP)
    };
    let world = &resolve.worlds[world_id];
    let format_key = |key| resolve.name_world_key(key);
    let imports: Vec<String> = world.imports.keys().map(format_key).collect();
    let exports: Vec<String> = world.exports.keys().map(format_key).collect();
    let exports_handler = exports
        .iter()
        .any(|name| name.starts_with("wasmpane:app/handler@"));
    ensure!(exports_handler, NOT_AN_APP);
    Ok(json!({ "exports": exports, "imports": imports }))
}

/// Returns the layer of `manifest` that holds the component, if it has at most `max_bytes`.
///
/// Layers of other types are ignored. The config is not read, so
/// an artifact that `oras push` made without one is accepted too.
pub(super) fn find_component_layer(
    manifest: &str,
    max_bytes: usize,
) -> anyhow::Result<OciDescriptor> {
    let mut layers = serde_json::from_str::<OciImageManifest>(manifest)
        .map(|manifest| manifest.layers)
        .unwrap_or_default();
    layers.retain(|layer| layer.media_type == LAYER_MEDIA_TYPE);
    let [layer] = layers.as_slice() else {
        bail!(
            "it is not a Wasm artifact, which has exactly one layer of type {LAYER_MEDIA_TYPE}; \
             it has {}",
            layers.len()
        );
    };
    let size = u64::try_from(layer.size).context("its manifest gives a negative size")?;
    ensure!(
        size <= max_bytes as u64,
        "the component has {}, and the limit is {}; \
         limits.component or `pull --max-size` raises it",
        ByteSize(size),
        ByteSize(max_bytes as u64)
    );
    Ok(layer.clone())
}
