package oci

func (c *Cloud) getInstance(r *request) (any, error) {
	if c.hides(r, r.params[0]) {
		return nil, errNotFound
	}
	return get(r, &c.instances)
}

func (c *Cloud) listInstances(r *request) (any, error) {
	by := withCommonFilters(filters[Instance]{"availabilityDomain": func(i Instance) string { return i.AvailabilityDomain }})
	return list(c, r, c.listedInstances(r), by, "compartmentId")
}

// attachment ties a VNIC to an instance, and is in the instance's compartment.
type attachment struct {
	Meta
	AvailabilityDomain string `api:"availabilityDomain"`
	InstanceID         string `api:"instanceId"`
	SubnetID           string `api:"subnetId"`
	VNICID             string `api:"vnicId,omit"`
	// NICIndex is that of the physical card, and does not tell the primary VNIC.
	NICIndex int `api:"nicIndex"`
}

func (i Instance) attachments() []attachment {
	return mapped(i.VNICs, func(vnic VNIC) attachment {
		a := attachment{
			Meta: Meta{ID: derivedID(vnic.ID, "vnicattachment"), CompartmentID: i.CompartmentID,
				Name: vnic.Name, State: "ATTACHED", Created: vnic.Created},
			AvailabilityDomain: i.AvailabilityDomain, InstanceID: i.ID, SubnetID: vnic.SubnetID, VNICID: vnic.ID,
		}
		switch i.State {
		case "PROVISIONING":
			a.State, a.VNICID = "ATTACHING", ""
		case Terminating:
			a.State = "DETACHING"
		case Terminated:
			a.State = "DETACHED"
		}
		return a
	})
}

func (c *Cloud) listAttachments(r *request) (any, error) {
	var all []attachment
	for _, i := range c.listedInstances(r) {
		all = append(all, i.attachments()...)
	}
	return list(c, r, all, filters[attachment]{
		"compartmentId":      func(a attachment) string { return a.CompartmentID },
		"availabilityDomain": func(a attachment) string { return a.AvailabilityDomain },
		"instanceId":         func(a attachment) string { return a.InstanceID },
		"vnicId":             func(a attachment) string { return a.VNICID },
	}, "compartmentId")
}

func (c *Cloud) getVNIC(r *request) (any, error) {
	for _, i := range c.instances.rows {
		for _, vnic := range i.liveVNICs() {
			if vnic.ID == r.params[0] {
				r.answer.Set("Etag", vnic.etag())
				return vnic, nil
			}
		}
	}
	return nil, errNotFound
}
