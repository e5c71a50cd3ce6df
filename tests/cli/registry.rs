//! Pinned images, pulled from a real registry. The stand-ins start as the public images do: as
//! root, with no arguments, taking over /config, and dropping to PUID.

use nntp_bench::artifact::{Origin, Status};
use testbed::servers::{Registry, free_address};
use testbed::tool;

use crate::bench::{Bench, SMALL};

/// Copies the client's adapter, with another pinned image.
pub fn pin(bench: &Bench, client: &str, reference: &str) {
    tool(&format!("rm -rf {}", bench.path(client).display()));
    bench.copy_adapter(client, client);
    bench.edit(&format!("{client}/adapter.toml"), "reference = ", &format!("reference = \"{reference}\" # "));
}

#[test]
#[ignore = "needs Docker and docker-registry"]
fn the_pinned_image_is_pulled_and_only_a_silent_registry_leads_to_debian() {
    let bench = Bench::docker();
    let registry = Registry::start(&bench.path(""), free_address());
    for (client, start) in [
        ("nzbget", "nzbget -s -c /config/nzbget.conf -o OutputMode=log"),
        ("sabnzbd", "sabnzbdplus -f /config -s 0.0.0.0 -b 0"),
    ] {
        let run = format!("{SMALL} --clients ./{client}");
        let source = || bench.artifact().clients.remove(0).source;
        pin(&bench, client, "127.0.0.1:1/nobody/listens:1");
        bench.call(&run).exits(0).says("years older than upstream");
        assert_eq!(source().origin, Some(Origin::DebianPackages));

        let (debian, reference) =
            (source().image.unwrap().reference, format!("{}/stand-in/{client}:1", registry.address));
        let entrypoint = format!(
            "[ $(id -u) = 0 ] && chown -R $PUID:$PGID /config && exec setpriv --reuid=$PUID --regid=$PGID --clear-groups {start}"
        );
        bench.write(
            "image/Dockerfile",
            format!("FROM {debian}\nENV HOME=/config\nVOLUME /data\nENTRYPOINT {entrypoint}"),
        );
        let pushed = tool(&format!(
            "docker build -q -t {reference} {} && docker push {reference} && docker rmi {reference}",
            bench.path("image").display()
        ));
        let volumes = tool("docker volume ls -q");
        pin(&bench, client, &reference);
        bench.call(&run).exits(0).says("Pulling");
        let digest = source().image.unwrap().digest.unwrap();
        assert!(
            source().origin == Some(Origin::PinnedImage)
                && pushed.contains(&format!("digest: {}", digest.split_once('@').unwrap().1))
        );
        assert_eq!(tool("docker volume ls -q"), volumes);
        tool(&format!("docker rmi {reference}"));

        pin(&bench, client, &reference.replace(&format!("{client}:1"), &format!("{client}:no-such-tag")));
        bench.call(&run).exits(1).says("the registry refused");
        assert_eq!(bench.statuses(), [Status::Unavailable]);
    }
    bench
        .call(&format!("{SMALL} --clients nzbget --image nzbget=127.0.0.1:1/nobody/listens"))
        .exits(1)
        .says("cannot be pulled");
}
