package huawei

// AddNIC attaches a further NIC to a server. It gets the default security group.
func (c *Cloud) AddNIC(serverID string, spec NICSpec) (Port, error) {
	return change(c, func() (Port, error) {
		server, err := c.needServer(serverID)
		if err != nil {
			return Port{}, err
		}
		plan := portPlan{cloud: c}
		err = c.planNIC(&plan, &server, spec, nil)
		if err != nil {
			return Port{}, err
		}
		plan.ports[0].Primary = false
		plan.commit()
		if spec.EIP {
			c.storeEIP(c.plainEIP(EIPSpec{}), plan.ports[0].ID)
		}
		return plan.ports[0].clone(), nil
	})
}
