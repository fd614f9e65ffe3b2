// Keeps a static program from loading the name-service modules of the machine that it runs on.
//
// Even a static glibc loads each module that /etc/nsswitch.conf names, such as mdns or systemd. Such
// a module brings the machine's own glibc into the process, which can crash it if the versions
// differ. The services "files" and "dns" need no module, as they are built into glibc.

#include <nss.h>

#if !__GLIBC_PREREQ(2, 34)
#error "a static build needs glibc 2.34 or later to look up names; build on a newer distribution"
#endif

__attribute__((constructor)) static void use_built_in_lookups(void) {
  __nss_configure_lookup("hosts", "files dns");
  __nss_configure_lookup("passwd", "files");
  __nss_configure_lookup("group", "files");
  __nss_configure_lookup("services", "files");
}
