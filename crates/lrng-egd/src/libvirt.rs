//! libvirt's XML: the elements that a domain needs, and the attachment that a domain asks for.

use anyhow::{Context, Result, bail, ensure};
use quick_xml::escape::escape;
use roxmltree::{Document, Node, ParsingOptions};

use crate::control::Attachment;
use crate::{Address, Endpoint};

/// The namespace of our element in a domain's `<metadata>`.
const NAMESPACE: &str = "urn:lrng:egd:1";

/// Bounds the memory of a parsed domain. One with hundreds of devices has a few thousand nodes.
const MAX_NODES: u32 = 500_000;

/// The `<rng>` device for a guest that meets the daemon at `endpoint`.
pub fn rng_element(endpoint: &Endpoint) -> Result<String> {
    let (kind, place) = match endpoint.address() {
        Address::Unix(path) => ("unix", format!("path='{}'", escape(path.to_string_lossy()))),
        Address::Tcp(at) => {
            ensure!(
                !at.ip().is_unspecified(),
                "{at} is no address that a guest can be given"
            );
            ("tcp", format!("host='{}' service='{}'", at.ip(), at.port()))
        }
    };
    let source = match endpoint {
        Endpoint::Listen(_) => format!(
            "<source mode='connect' {place}>\n      <reconnect enabled='yes' timeout='1'/>\n    </source>"
        ),
        Endpoint::Connect(_) => format!("<source mode='bind' {place}/>"),
    };
    Ok(format!(
        "<rng model='virtio'>\n  <backend model='egd' type='{kind}'>\n    {source}\n  </backend>\n</rng>\n"
    ))
}

/// What a domain's XML asks for, or `None` if its `<metadata>` has no element of ours.
pub fn attachment(domain: &str) -> Result<Option<Attachment>> {
    // A domain that does not ask for the daemon must start, whatever else its XML holds.
    if domain.starts_with("<domain") && !domain.contains(NAMESPACE) {
        return Ok(None);
    }
    let options = ParsingOptions {
        nodes_limit: MAX_NODES,
        ..ParsingOptions::default()
    };
    let document = Document::parse_with_options(domain, options);
    let document = document.context("cannot read the domain's XML")?;
    let domain = document.root_element();
    let mut entries = children(domain, "metadata").flat_map(|metadata| metadata.children());
    let Some(ours) = entries.find(|entry| entry.tag_name().namespace() == Some(NAMESPACE)) else {
        return Ok(None);
    };
    if let Some(other) = ours
        .attributes()
        .find(|a| !matches!(a.name(), "pool" | "class"))
    {
        bail!(
            "the metadata has {:?}, where `pool` and `class` are known",
            other.name()
        );
    }
    let name = children(domain, "name").next().and_then(|name| name.text());
    let backend = children(domain, "devices")
        .flat_map(|devices| children(devices, "rng"))
        .flat_map(|rng| children(rng, "backend"))
        .find(|backend| backend.attribute("model") == Some("egd"))
        .context("the domain has metadata for lrng, but no <rng> with an egd backend")?;
    Ok(Some(Attachment {
        name: name.context("the domain has no name")?.into(),
        pool: ours.attribute("pool").map(Into::into),
        class: ours.attribute("class").map(Into::into),
        endpoint: Some(endpoint(backend)?),
        qemu: true,
    }))
}

fn children<'a>(node: Node<'a, 'a>, name: &'static str) -> impl Iterator<Item = Node<'a, 'a>> {
    node.children()
        .filter(move |child| child.has_tag_name(name))
}

fn endpoint(backend: Node) -> Result<Endpoint> {
    let source = children(backend, "source")
        .next()
        .context("the egd backend has no <source>")?;
    let get = |name| {
        source
            .attribute(name)
            .with_context(|| format!("the egd backend's <source> has no {name}"))
    };
    let address = match backend.attribute("type") {
        Some("unix") => Address::Unix(get("path")?.into()),
        Some("tcp") => match (get("host")?, get("service")?) {
            (host, port) if host.contains(':') => format!("tcp:[{host}]:{port}").parse()?,
            (host, port) => format!("tcp:{host}:{port}").parse()?,
        },
        _ => bail!("the egd backend's type must be unix or tcp"),
    };
    Ok(match source.attribute("mode") {
        Some("bind") => Endpoint::Connect(address),
        _ => Endpoint::Listen(address),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn domain(metadata: &str, device: &str) -> String {
        format!(
            "<domain><name>a&amp;b</name><metadata>{metadata}</metadata>\
             <devices>{device}</devices></domain>"
        )
    }

    const OURS: &str = "<x:guest xmlns:x='urn:lrng:egd:1' class='gold'/>";

    #[test]
    fn a_printed_element_reads_back_as_its_endpoint() {
        for address in [
            "unix:/run/<a b='c'>&\".sock",
            "tcp:127.0.0.1:8000",
            "tcp:[::1]:8000",
        ] {
            for side in [Endpoint::Listen, Endpoint::Connect] {
                let endpoint = side(address.parse().unwrap());
                let xml = domain(OURS, &rng_element(&endpoint).unwrap());
                let expected = Attachment {
                    name: "a&b".into(),
                    pool: None,
                    class: Some("gold".into()),
                    endpoint: Some(endpoint),
                    qemu: true,
                };
                assert_eq!(attachment(&xml).unwrap(), Some(expected));
            }
        }
    }

    #[test]
    fn only_our_metadata_counts_and_it_needs_a_device() {
        let foreign = "<x:guest xmlns:x='urn:other' class='gold'/>";
        assert_eq!(attachment(&domain(foreign, "")).unwrap(), None);
        let error = attachment(&domain(OURS, "")).unwrap_err();
        assert!(error.to_string().contains("no <rng>"));
        let error = attachment(&domain(&OURS.replace("class", "clas"), "")).unwrap_err();
        assert!(error.to_string().contains("\"clas\""));
    }
}
