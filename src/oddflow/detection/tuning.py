"""Every tuned number of detection, apart from the scales and weights in `space.axes`.

A name ends in its unit. A score, a position and a strength are all lengths in the space of the
axes, in which twice the traffic is a step of about 0.6. `traffic.timing` compiles its numbers in:
after changing one of those, delete `traffic/__pycache__`.
"""

from oddflow.units import HOUR_US, SECOND_US

# The period of a log. Records that are few, and far from all the others, have a wrong date.
MIN_LOG_GAP_US, MAX_STRAY_SHARE, MAX_STRAY_RECORDS = 24 * HOUR_US, 0.02, 50

# The sensor misses a host's replies if it sees none from this share of its answered connections.
MIN_ONE_SIDED_SHARE, MIN_ONE_SIDED_SERVERS = 0.5, 3
MAX_SAMPLED_PACKETS = 3  # If most such flows have fewer than this, they are sampled.

# Signs.
MIN_RESOLVED_SHARE = 0.6  # Of a host's domains. Below it, the sensor misses its look-ups.
MAX_RARE_AGENT_SITES = 2
MIN_GENERATED_BITS = 5.5
MAX_SEQUEL_DELAY_US = 10 * SECOND_US  # From a failed domain to the one that resolves.

# Timing.
BURST_US = SECOND_US // 2  # Flows that start this close together are one event.
NEW_VISIT_US = 120 * SECOND_US
# Exporters cut a long connection into records of at least this length, at most this far apart.
MIN_RECORD_US, MAX_RECORD_GAP_US = 45 * SECOND_US, 30 * SECOND_US
# A rhythm is a run of bins that holds more of the gaps than random arrivals can put there.
RHYTHM_BINS, CHANCE_SHARES = (2, 4, 7), (0.2, 0.35, 0.55)
CONVINCING_BEATS = (16, 28, 48)  # The narrower the run, the fewer beats rule out chance.
SAME_SIZE_DOUBLINGS = 0.25  # The standard deviation of sizes that count as the same.

# Activities.
MIN_SCAN_CONVERSATIONS = 6
MAX_PROBE_BYTES = 400  # Both ways together: a handshake, and hardly anything more.
MAX_OPEN_PORT_BYTES, MAX_TRY_BYTES, MAX_TRY_SECONDS, MAX_SCATTER_FLOWS = 4000, 200_000, 120, 3
MAX_BUSIER_DOUBLINGS = 3  # A conversation that is busier still than its scan is something else.
ALIKE_SIZE_DOUBLINGS = 0.5
MIN_PROBING_HOSTS = 20  # This many remote hosts are the Internet's probing, and no one attacker.
CROWD_SLOT_US = HOUR_US // 6
MIN_CROWD_HOSTS, MIN_CROWD_FLOWS, MIN_CROWD_SURGE_FACTOR = 50, 1200, 8
MAX_CROWD_MEMBER_SHARE = 0.3  # Of its flows. A busier source is a scanner, and no crowd.
CROWD_FAILURE_FACTOR = 3  # A rush of real clients is answered, so a failed flow counts for more.

# The space.
GRID_STEP_SCORE = 0.25
NOTABLE_STRENGTH = 1.0  # Behaviour that is nearer than this to the dullest resembles everything.
FULL_CONTEXT_STRENGTH = 4.0

# The baseline.
MIN_OVERLAP_SHARE = 0.03  # Of destinations, which two logs of one network have in common.
MAX_TRUSTED_LENGTH_FACTOR = 3  # A log may be this many times as long as its baseline.
MAX_FAMILIAR_EXCESS_SCORE = 1.5  # Beyond an activity's own past.
SETTLING_US = 7 * 24 * HOUR_US  # A destination that an update brings is new for this long.
# No baseline excuses a channel to a remote host that so few use. A clear one stays partly new.
MAX_RARE_CLIENTS, MIN_CLEAR_CHANNEL_POSITION, UNMARKED_NEW_SHARE = 2, 3.0, 0.75

# Ordinary points: those near what other hosts do, and then those just beyond these.
N_SUPPORTING_HOSTS, N_SUPPORT_POINTS, MAX_ORDINARY_EXCESS_SCORE = 10, 48, 2.0

# The score.
N_NEIGHBORS, DISTANCE_RANK = 10, 7
NNDV_SHARE, BASELINE_SHARE = 0.2, 0.6
FAMILIAR_SHARE, PROBING_SHARE = 0.55, 0.6  # What is left of the score of such traffic.
POPULARITY_SHARES = (1.0, 0.8, 0.55)  # The same, by `net.domains.Popularity`.
# A remote scan, or this many flows an hour, leaves the summary of probing at this score. A scan of
# this many ports or hosts need only pass the usual threshold.
MIN_INTENSE_HOURLY_FLOWS, MIN_REMOTE_SCAN_SCORE, MIN_THOROUGH_TARGETS = 600, 3.0, 200

# The threshold. On quiet networks, fewer than the budget of incidents score above the usual one,
# and their number falls by a factor of e for each TAIL_SCORE beyond it.
BUDGET_INCIDENTS, USUAL_THRESHOLD_SCORE, TAIL_SCORE = 10, 2.3, 0.8
MIN_THRESHOLD_SCORE, MAX_THRESHOLD_RISE_SCORE = 0.5, 0.7
SEVERITY_SCORES = {"critical": 8.0, "high": 5.5, "medium": 4.0}

# Kinds.
NAMING_POSITION = 1.5  # How far along an axis a conversation must be to be named after it.
MIN_SWEEP_POSITION = 0.85
MIN_FLOOD_HOURLY_FLOWS, MIN_REFUSED_HOURLY_FLOWS = 3_600, 240
MIN_FLOOD_BYTES_PER_FLOW = 1_000  # No scanner sends this much to a port that does not answer.
MAX_LOGIN_BYTES = 8_000
MIN_FLOOD_BYTES = 5_000_000
MIN_BEACON_SECONDS = 1.5  # Any busy loop is as regular as this.

# Incidents and stories.
MAX_HOST_INCIDENTS = 3  # Beyond its worst few, a host has one incident of each kind.
MAX_LEAD_IN_SHARES = {"flows": 0.01, "bytes": 0.05}  # What comes before the odd behaviour begins.
MIN_STORY_STEP_SCORE = 1.8
# A story has its worst stage's score, and these shares of what the next ones have above the floor.
STAGE_SHARES, STAGE_FLOOR_SCORE, MAX_STAGE_SCORE = (0.8, 0.6, 0.4, 0.25), 1.75, 6.0
MAX_LINKED_HOSTS = 7

# Marks.
MAX_BENIGN_EXCESS_SCORE = 1.0  # How far behaviour may go beyond a benign case and stay hidden.
MAX_LIKE_CASE_SCORE, MAX_LIKE_CASE_ON_PORT_SCORE = 1.25, 2.5  # From a malicious case.
NEW_CONTACT_SCORE = 3.0  # How far a new contact with a rare destination is from the baseline.
N_VOTERS, MISS_COST_FACTOR = 5, 10
MALICIOUS_RISE_SCORE = 3.0
