package lb

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/oci/api"
	"hawser.io/hawser/internal/provider/oci/spec"
)

// mappedTag lists the ports whose listener has its certificate from the certificate map. Without it such a listener would
// look like one that a person gave a certificate of the Certificates service, and would keep TLS when the setting goes.
const mappedTag = "hawser-certificate-map"

const allowReading = `allow the controller to "read leaf-certificates" in the certificate's compartment`

// ConfigMaps implements [cloud.ConfigMapUser].
func (b *Balancers) ConfigMaps(service *corev1.Service) []string {
	if asked := b.parse(service).Listeners.Front.Map; asked.Given {
		return []string{asked.V}
	}
	return nil
}

// managedCertificate is the answer to a read. A refusal is cached too, or every drift check would repeat it.
type managedCertificate struct {
	api.ManagedCertificate
	hidden error
}

func (b *Balancers) fetchManaged(ctx context.Context, id string) (managedCertificate, error) {
	c, err := b.client.ManagedCertificate(ctx, id)
	if api.Hidden(err) {
		return managedCertificate{hidden: err}, nil
	}
	return managedCertificate{ManagedCertificate: c}, err
}

// certificateOf returns the Secret's certificate, or the port's in the certificate map. While that one is unusable, the
// listener keeps what it has, and none is created.
func (p *planner) certificateOf(ctx context.Context, port *portPlan) certificate {
	c, asked := p.listenerCert, p.spec.Listeners.Front.Map
	if !asked.Given || !port.TLS {
		return c
	}
	configMap := p.snapshot.ConfigMaps[asked.V]
	id, err := spec.MappedCertificate(configMap.Data, port.Port.Port)
	reason := cloud.ReasonInvalidSetting
	switch {
	case configMap.Err != nil:
		err = configMap.Err
	case err == nil:
		reason, err = p.checkManaged(ctx, port, id)
	}
	if err != nil {
		p.blockPort(port.ServicePort, reason, "%s=%q: %v", asked.Key, asked.Text, err)
		c.missing = true
		return c
	}
	c.managed = id
	return c
}

// checkManaged returns why a port cannot have the certificate. The cloud would accept the write, and fail it later.
func (p *planner) checkManaged(ctx context.Context, port *portPlan, id string) (cloud.Reason, error) {
	if has := port.listener.TLS; has != nil && slices.Contains(has.Managed, id) {
		c, err := p.servedManaged(ctx, id)
		if err != nil {
			// It serves already, so only its expiry is unknown.
			return "", nil //nolint:nilerr // See above.
		}
		return cloud.ReasonInvalidSetting, checkValidity(c)
	}
	c, _, err := p.managed.Of(id).Within(ctx, p.fresh(), slowReadTimeout)
	switch {
	case cloud.IsPending(err):
		p.plan.Recheck = true
		return cloud.ReasonEnsuring, fmt.Errorf("waiting for the cloud to show the certificate %s", id)
	case err != nil:
		return cloud.ReasonSyncFailed, fmt.Errorf("reading the certificate %s: %s", id, cloud.Describe(err))
	case c.hidden != nil:
		return cloud.ReasonPermission, fmt.Errorf("the certificate %s is not in this region, or cannot be read; correct the OCID, or %s", id, allowReading)
	case !c.Usable():
		return cloud.ReasonUnusable, fmt.Errorf("the certificate %s is %s; name one that is ACTIVE", id, c.State)
	}
	return cloud.ReasonInvalidSetting, checkValidity(c.ManagedCertificate)
}

func checkValidity(c api.ManagedCertificate) error {
	switch valid, now := c.Current.Validity, time.Now(); {
	case !valid.NotAfter.IsZero() && now.After(valid.NotAfter):
		return fmt.Errorf("the certificate %s expired on %s; renew it, or name a valid one", c.ID, valid.NotAfter.UTC().Format(time.RFC3339))
	case now.Add(cloud.ClockLeeway).Before(valid.NotBefore):
		return fmt.Errorf("the certificate %s is not valid before %s; wait until then, or name a valid one", c.ID, valid.NotBefore.UTC().Format(time.RFC3339))
	}
	return nil
}

func mappedPorts(tags api.Tags) []string { return strings.Fields(tags[mappedTag]) }

// wasMapped reports whether the listener's present certificate came from the certificate map.
func (p *planner) wasMapped(port *portPlan) bool {
	has := port.listener.TLS
	return has != nil && len(has.Managed) > 0 && slices.Contains(mappedPorts(p.balancer.Tags), strconv.Itoa(port.listener.Port))
}

// recordMappedPorts keeps a port in the tag from before its listener gets the certificate until after it has lost it.
func (p *planner) recordMappedPorts(tags api.Tags) {
	var ports []string
	for _, port := range p.ports {
		if port.certificate.managed != "" || p.wasMapped(port) {
			ports = append(ports, strconv.Itoa(port.slot.port))
		}
	}
	slices.Sort(ports)
	delete(tags, mappedTag)
	if len(ports) > 0 && len(tags) < spec.MaxTags {
		tags[mappedTag] = strings.Join(ports, " ")
	}
}

func gainsMappedPort(has, want api.Tags) bool {
	return len(except(mappedPorts(want), mappedPorts(has))) > 0
}
