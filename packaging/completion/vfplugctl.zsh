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

if [[ $words[CURRENT-1] == --(config|netns|runtime-dir) ]]; then
	_files
elif [[ $PREFIX == -* ]]; then
	choices=(${(f)"$($program $verb --help | sed -n 's/^  \(--[a-z-]*\).*   */\1:/p')"})
	_describe option choices
elif [[ -z $verb ]]; then
	_describe command verbs
elif [[ $verb == (cordon|uncordon|repair|detach) ]]; then
	# Deeper lines are a workload's interfaces.
	local names='s/^      "\(id\|name\)": "\([A-Za-z0-9_.:/-]*\)",$/\2/p'
	choices=($($program $directory status --json 2>/dev/null | sed -n $names))
	[[ $verb == detach ]] && choices=(${(M)choices:#*/*}) || choices=(${choices:#*/*})
	compadd -a choices
else
	_files
fi
