/* Disks, network interfaces and protocol counters. */
#pragma once

#include "model/editor.h"

/* Whole disks only: a partition's work is already in its disk's counters. */
void parse_diskstats(struct span diskstats, struct editor *ed);
void parse_net_dev(struct span net_dev, struct editor *ed);
/* /proc/net/snmp or /proc/net/netstat: a line of names, then a line of values. */
void parse_net_counters(struct span text, struct editor *ed);
void parse_net_snmp6(struct span snmp6, struct editor *ed);
