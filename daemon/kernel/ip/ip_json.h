/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

struct ip_address;
struct ip_neighbour;
struct ip_route;
struct json;

/* The stored form of addresses, routes and neighbours. Keys whose value is none, 0 or for ever are
 * left out, and so is an address's link. The readers return -EINVAL or -ENOMEM. */

void ip_address_to_json(const struct ip_address *address, struct json *object);
int ip_address_from_json(const struct json *object, struct ip_address *ret);

void ip_route_to_json(const struct ip_route *route, struct json *object);
int ip_route_from_json(const struct json *object, struct ip_route *ret);

void ip_neighbour_to_json(const struct ip_neighbour *neighbour, struct json *object);
int ip_neighbour_from_json(const struct json *object, struct ip_neighbour *ret);
