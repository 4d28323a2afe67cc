/* The timing of repeated episodes. Private to diagnose/. */
#pragma once

#include "diagnose/finding.h"

/* The median length, and the period if most of the intervals keep to one (else 0), in seconds. */
void find_rhythm(const episode_list *episodes, double *length, double *period);
void episodes_merge(episode_list *into, const episode_list *from);
/* True if the strays, being no more than the beats, fall where beats are missing. */
bool fills_rhythm(const episode_list *beats, const episode_list *strays);
