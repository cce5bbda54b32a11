package admission

decision := {"allowed": count(violations) == 0, "violations": violations}

registries := ["registry.example/", "mirror.example/"]

violations contains sprintf("the label %s is missing", [label]) if {
	some label in ["app", "team", "tier", "version"]
	not input.metadata.labels[label]
}

violations contains sprintf("%s comes from an unknown registry", [container.name]) if {
	some container in input.spec.containers
	not strings.any_prefix_match(container.image, registries)
}

violations contains sprintf("%s has no fixed version", [container.name]) if {
	some container in input.spec.containers
	not regex.match(`:v\d+\.\d+\.\d+$`, container.image)
}

violations contains sprintf("%s has no limit on %s", [container.name, resource]) if {
	some container in input.spec.containers
	some resource in ["cpu", "memory"]
	not container.resources.limits[resource]
}

violations contains sprintf("%s requests more %s than its limit", [container.name, resource]) if {
	some container in input.spec.containers
	some resource, request in container.resources.requests
	units.parse(request) > units.parse(container.resources.limits[resource])
}

violations contains sprintf("%s has a secret in %s", [container.name, variable.name]) if {
	some container in input.spec.containers
	some variable in container.env
	variable.value
	regex.match(`(?i)password|secret|token`, variable.name)
}

violations contains sprintf("%s and %s share the port %d", [a.name, b.name, port.containerPort]) if {
	some i, a in input.spec.containers
	some j, b in input.spec.containers
	i < j
	some port in a.ports
	port in b.ports
}
