/* What a person would call a cgroup, as far as its path tells. */
#pragma once

#include "base/buf.h"

enum { CONTAINER_ID_LENGTH = 64 };
enum runtime { NO_RUNTIME, DOCKER, PODMAN, KUBERNETES };

/* The unit, job, pod, container or guest that a group is, or is a part of. */
struct cgroup_owner {
    struct buf name;
    size_t path_len;      /* of the owner's own group; 0 if there is no owner */
    enum runtime runtime; /* that knows a container by a better name */
    struct span container_id;
};

/* The caller frees `name`. */
struct cgroup_owner parse_cgroup_owner(struct span path);
/* The number of the Slurm job; NO_SPAN if the path does not say. */
struct span parse_cgroup_job(struct span path);

/* These give a container's name, or NO_SPAN, from what its runtime keeps on disk. */
struct span parse_docker_name(struct span config);
struct span parse_podman_name(struct span containers, struct span id);
/* Appends NAMESPACE/POD/CONTAINER if this name in /var/log/containers is that of `id`'s log. */
bool parse_kubernetes_name(struct span log_name, struct span id, struct buf *out);
