#compdef vfplugctl
# SPDX-License-Identifier: Apache-2.0
# Completes vfplugctl from its own --help, and pools, devices and workloads from its status.

local program=$words[1] verb word
local -a verbs choices directory
local -i at=${words[(I)--runtime-dir]}

verbs=(${(f)"$($program --help | sed -n 's/^  \([a-z][a-z-]*\)   */\1:/p')"})
for word in $words[2,CURRENT-1]; do
	[[ -z $verb && -n ${(M)verbs:#$word:*} ]] && verb=$word
done
((at)) && directory=(--runtime-dir ${(Q)words[at+1]})
((at)) || directory=(${(MQ)words:#--runtime-dir=*})

if [[ $words[CURRENT-1] == --(config|netns|report|runtime-dir) ]]; then
	_files
elif [[ $PREFIX == -* ]]; then
	choices=(${(f)"$($program $verb --help | sed -n 's/^  \(--[a-z-]*\).*   */\1:/p')"})
	_describe option choices
elif [[ -z $verb ]]; then
	_describe command verbs
elif [[ $verb == log-level ]]; then
	compadd error warning info debug
elif [[ $words[CURRENT-1] == --pool || $verb == (cordon|uncordon|repair|detach|status|diagnose) ]]; then
	local keys='pools devices cordons'
	[[ $verb == selftest ]] && keys=pools
	[[ $verb == repair ]] && keys=devices
	[[ $verb == (detach|status|diagnose) ]] && keys=workloads
	choices=($($program $directory status --json 2>/dev/null |
		awk -F'"' -v keys="$keys" '/^  "/ { wanted = index(keys, $2) }
		wanted && /^      "(id|name|pf)"/ && (keys ~ /pools/ || $2 != "pf") && !seen[$4]++ && $4 ~ /^[A-Za-z0-9_.:\/-]+$/ { print $4 }'))
	compadd -a choices
else
	_files
fi
